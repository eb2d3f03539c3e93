/* The text report: the summary, then each process's stacks, the interesting ones first. */
#include "base/text.h"
#include "base/array.h"
#include "report/dump/goroutine_text.h"
#include "report/dump/jvm_text.h"
#include "report/dump/stack_order.h"
#include "report/dump/stack_text.h"
#include "report/dump/summary.h"
#include "report/dump/thread_text.h"
#include "report/dump/wait_text.h"

enum { LISTED_STACKS = 60, LISTED_WAITS = 4, LISTED_DETAILS = 8, LISTED_COMMANDS = 4 };

static void write_wait(const struct dump_printer *printer, thread_list group)
{
    SCOPED(pointer_free) char *label = thread_text_label(printer, group);
    SCOPED(pointer_free) char *status = thread_text_status(printer, group);
    dump_printer_print(printer, EMPHASIS_BOLD, "  %s", label);
    fprintf(printer->stream, " %s\n", status);
    SCOPED(array_free_texts) char **details = wait_text_details(&group[0]->wait);
    size_t listed = dump_printer_limit(printer, arrlenu(details), LISTED_DETAILS);
    for (size_t i = 0; i < listed; i++)
        fprintf(printer->stream, "  | %s\n", details[i]);
    if (listed < arrlenu(details))
        fprintf(printer->stream, "  | and %zu more\n", arrlenu(details) - listed);
}

/* Threads with the same stack may wait on different objects, such as one socket each. */
static void write_group(const struct dump_printer *printer, thread_list group)
{
    SCOPED(array_free_arrays)
    thread_list *waits = thread_groups_make(printer->dump, group, SAME_WAIT | ANY_PROCESS);
    size_t unlisted = arrlenu(group);
    fputc('\n', printer->stream);
    for (size_t i = 0; i < dump_printer_limit(printer, arrlenu(waits), LISTED_WAITS); i++) {
        write_wait(printer, waits[i]);
        unlisted -= arrlenu(waits[i]);
    }
    if (unlisted)
        fprintf(printer->stream, "  and %zu more threads with this stack\n", unlisted);
    stack_text_write(printer, group);
}

/* A server may show each process's state in its command line, so those that differ are listed. */
static void write_merged_heading(const struct dump_printer *printer,
                                 const struct stack_section *section)
{
    SCOPED(interner_clear) struct interner commands = {0};
    SCOPED(pointer_free)
    size_t *counts = memory_allocate(arrlenu(section->processes), sizeof(size_t));
    array_each(process, section->processes) {
        const char *command = (*process)->command ?: "unknown command";
        counts[interner_add(&commands, command, strlen(command))]++;
    }
    size_t count = arrlenu(commands.entries),
           listed = dump_printer_limit(printer, count, LISTED_COMMANDS);
    dump_printer_print(printer, EMPHASIS_BOLD, "%zu processes", arrlenu(section->processes));
    fprintf(printer->stream,
            " of 1 thread%s:", section->processes[0]->is_target ? "" : ", reached through a wait");
    for (size_t i = 0; i < listed; i++) {
        if (count > 1)
            fprintf(printer->stream, "\n  %zu of:", counts[i]);
        fprintf(printer->stream, " %s", (const char *)commands.entries[i].bytes);
    }
    if (listed < count)
        fprintf(printer->stream, "\n  and %zu more commands", count - listed);
    fputc('\n', printer->stream);
}

static void write_heading(const struct dump_printer *printer, const struct dump_process *process)
{
    size_t count = arrlenu(process->threads);
    dump_printer_print(printer, EMPHASIS_BOLD, "Process %d", process->pid);
    if (count)
        fprintf(printer->stream, ", %zu thread%s", count, text_plural((long long)count));
    fprintf(printer->stream, "%s: %s\n", process->is_target ? "" : ", reached through a wait",
            process->command ? process->command : "unknown command");
    if (process->problem)
        fprintf(printer->stream, "  not read: %s\n", process->problem);
}

static void write_section(const struct dump_printer *printer, struct stack_section *section)
{
    dump_printer_start_paragraph(printer);
    if (arrlenu(section->processes) > 1)
        write_merged_heading(printer, section);
    else
        write_heading(printer, section->processes[0]);
    SCOPED(array_free) thread_list idle = jvm_text_take_idle(printer, &section->threads);
    size_t unlisted = arrlenu(section->threads);
    SCOPED(array_free_arrays)
    thread_list *groups =
        thread_groups_make(printer->dump, section->threads,
                           SAME_STACK | ANY_PROCESS | (printer->style.full ? SAME_ARGUMENTS : 0));
    for (size_t i = 0; i < dump_printer_limit(printer, arrlenu(groups), LISTED_STACKS); i++) {
        write_group(printer, groups[i]);
        unlisted -= arrlenu(groups[i]);
    }
    if (unlisted)
        fprintf(printer->stream, "\n  and %zu threads with other stacks; --full shows them\n",
                unlisted);
    jvm_text_write_idle(printer, idle);
}

void dump_report_text(FILE *stream, const struct dump *dump, struct dump_style style)
{
    SCOPED(findings_clear) struct findings findings = findings_make(dump);
    bool has_paragraph = false;
    struct dump_printer printer = {stream, dump, style, &findings, &has_paragraph};
    summary_write(&printer);
    goroutine_text_write_stacks(&printer);
    SCOPED(stack_order_free)
    struct stack_section *sections = stack_order_make(&findings, !style.full);
    array_each(section, sections)
        write_section(&printer, section);
}
