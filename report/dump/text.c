/* The text report: the summary, then each process's stacks, the interesting ones first. */
#include "base/text.h"
#include "base/array.h"
#include "report/dump/stack_text.h"
#include "report/dump/summary.h"
#include "report/dump/thread_text.h"
#include "report/dump/wait_text.h"

enum { LISTED_STACKS = 60, LISTED_WAITS = 4, LISTED_DETAILS = 8 };

/* The order in which stacks are listed. */
enum priority {
    ROOT_CAUSE,
    RUNNING,
    UNINTERRUPTIBLE,
    BEHIND_CAUSE,
    BEHIND_LOCK,
    MAIN_THREAD,
    IDLE
};

static bool is_lock(enum wait_kind kind)
{
    return kind == WAIT_MUTEX || kind == WAIT_RWLOCK || kind == WAIT_STDIO_LOCK ||
           kind == WAIT_FILE_LOCK;
}

static enum priority priority_of(const struct dump_thread *thread, pid_t pid)
{
    if (thread->cause && !thread->is_behind_cause)
        return ROOT_CAUSE;
    if (thread->state == DUMP_RUNNING)
        return RUNNING;
    if (thread->state == DUMP_UNINTERRUPTIBLE)
        return UNINTERRUPTIBLE;
    if (thread->cause)
        return BEHIND_CAUSE;
    if (is_lock(thread->wait.kind))
        return BEHIND_LOCK;
    return thread->tid == pid ? MAIN_THREAD : IDLE;
}

static thread_list order_threads(const struct dump_process *process)
{
    thread_list threads = NULL;
    for (enum priority priority = ROOT_CAUSE; priority <= IDLE; priority++)
        array_each(thread, process->threads)
            if (priority_of(thread, process->pid) == priority)
                arrput(threads, thread);
    return threads;
}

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
    thread_list *waits = thread_groups_make(printer->dump, group, SAME_WAIT);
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

static void write_process(const struct dump_printer *printer, const struct dump_process *process)
{
    size_t unlisted = arrlenu(process->threads);
    fputc('\n', printer->stream);
    dump_printer_print(printer, EMPHASIS_BOLD, "Process %d", process->pid);
    if (unlisted)
        fprintf(printer->stream, ", %zu thread%s", unlisted, text_plural((long long)unlisted));
    fprintf(printer->stream, "%s: %s\n", process->is_target ? "" : ", reached through a wait",
            process->command ? process->command : "unknown command");
    if (process->problem)
        fprintf(printer->stream, "  not read: %s\n", process->problem);

    SCOPED(array_free) thread_list threads = order_threads(process);
    SCOPED(array_free_arrays)
    thread_list *groups = thread_groups_make(
        printer->dump, threads, SAME_STACK | (printer->style.full ? SAME_ARGUMENTS : 0));
    for (size_t i = 0; i < dump_printer_limit(printer, arrlenu(groups), LISTED_STACKS); i++) {
        write_group(printer, groups[i]);
        unlisted -= arrlenu(groups[i]);
    }
    if (unlisted)
        fprintf(printer->stream, "\n  and %zu threads with other stacks; --full shows them\n",
                unlisted);
}

void dump_report_text(FILE *stream, const struct dump *dump, struct dump_style style)
{
    struct dump_printer printer = {stream, dump, style};
    summary_write(&printer);
    array_each(process, dump->processes)
        write_process(&printer, process);
}
