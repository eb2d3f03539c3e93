#include "report/dump/verdict_text.h"

#include "base/array.h"
#include "base/text.h"
#include "report/dump/goroutine_text.h"
#include "report/dump/pile_up_text.h"
#include "report/dump/place_text.h"
#include "report/dump/thread_selection.h"
#include "report/dump/thread_text.h"

enum { LISTED_ROWS = 6, LISTED_PLACES = 3, LISTED_PROCESSES = 5 };

static void write_state(const struct dump_printer *printer, const char *verdict,
                        const char *meaning, unsigned traits)
{
    SCOPED(array_free) thread_list all = thread_selection_by_traits(printer->dump, 0, 0);
    SCOPED(array_free)
    thread_list some = thread_selection_by_traits(printer->dump, traits, TRAIT_FROZEN);
    if (!some)
        return;
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "%s", verdict);
    fprintf(printer->stream, ": %zu of %zu thread%s %s %s\n", arrlenu(some), arrlenu(all),
            text_plural(arrlen(all)), arrlenu(some) == 1 ? "is" : "are", meaning);
    thread_text_write_waits(printer, 2, some, LISTED_ROWS);
}

void verdict_text_write_running(const struct dump_printer *printer)
{
    write_state(printer, "RUNNING", "on a CPU or queued for one", TRAIT_RUNNING);
}

void verdict_text_write_stopped(const struct dump_printer *printer)
{
    write_state(printer, "STOPPED", "stopped", TRAIT_STOPPED);
}

static void write_cgroup(const struct dump_printer *printer, const char *cgroup)
{
    SCOPED(array_free) thread_list frozen = NULL;
    array_each(process, printer->dump->processes)
        if (process->is_target && process->frozen_by && strcmp(process->frozen_by, cgroup) == 0)
            array_each(thread, process->threads)
                arrput(frozen, thread);
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_ALARM, "FROZEN");
    fprintf(printer->stream, " by the cgroup %s: nothing in it runs until it is thawed\n", cgroup);
    thread_text_write_waits(printer, 2, frozen, LISTED_ROWS);
}

void verdict_text_write_frozen(const struct dump_printer *printer)
{
    SCOPED(interner_clear) struct interner cgroups = {0};
    array_each(process, printer->dump->processes)
        if (process->is_target && process->frozen_by)
            interner_keep(&cgroups, process->frozen_by);
    array_each(cgroup, cgroups.entries)
        write_cgroup(printer, cgroup->bytes);
}

static bool all_need_signal(const struct dump *dump)
{
    array_each(process, dump->processes)
        if (process->is_target && !process->needs_signal)
            return false;
    return true;
}

void verdict_text_write_needing_signal(const struct dump_printer *printer)
{
    SCOPED(array_free) pid_t *pids = NULL;
    array_each(process, printer->dump->processes)
        if (process->is_target && process->needs_signal)
            arrput(pids, process->pid);
    if (!pids || (printer->dump->verdict == VERDICT_WAITING && all_need_signal(printer->dump)))
        return; /* the verdict says so */
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "Only a signal can wake");
    fputs(arrlenu(pids) == 1 ? " process" : " processes", printer->stream);
    size_t listed = dump_printer_limit(printer, arrlenu(pids), LISTED_PROCESSES);
    for (size_t i = 0; i < listed; i++)
        fprintf(printer->stream, "%s %d", i ? "," : "", pids[i]);
    if (listed < arrlenu(pids))
        fprintf(printer->stream, " and %zu more", arrlenu(pids) - listed);
    fputs(": every thread waits for another, with no timeout\n", printer->stream);
}

static bool is_incomplete(const struct dump_core *core)
{
    return core->size < core->whole_size || core->is_partly_read;
}

void verdict_text_write_incomplete(const struct dump_printer *printer)
{
    const struct dump_core *core = &printer->dump->core;
    if (!is_incomplete(core) || dump_is_stuck(printer->dump))
        return;
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "CANNOT TELL");
    fprintf(printer->stream, " whether there is a deadlock: the core %s\n",
            core->size < core->whole_size ? "is cut short" : "was only partly read");
}

void verdict_text_write_waiting(const struct dump_printer *printer)
{
    const struct dump *dump = printer->dump;
    const char *meaning =
        "no deadlock found. That does not mean healthy: a program's own locks are invisible";
    bool needs_signal = all_need_signal(dump);
    if (needs_signal)
        meaning = "every thread waits for another, with no timeout. Only a signal can wake the "
                  "process";
    else if (dump->causes && dump->causes->kind == CAUSE_CYCLE)
        meaning = "threads wait for each other, though perhaps not for good";
    else if (printer->findings->pile_up || goroutine_text_has_trouble(printer))
        return;
    else if (is_incomplete(&dump->core))
        meaning = "no thread that was read is running";
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "WAITING");
    fprintf(printer->stream, ": %s\n", meaning);
    if (findings_has_trouble(printer->findings) || dump->watched)
        return;
    SCOPED(array_free) thread_list others = pile_up_text_other_threads(printer);
    place_text_write(printer, 2, others, needs_signal ? LISTED_ROWS : LISTED_PLACES);
}
