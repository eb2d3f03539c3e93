#include "report/dump/cause_text.h"

#include "base/array.h"
#include "report/dump/place_text.h"
#include "report/dump/thread_selection.h"
#include "report/dump/thread_text.h"
#include "report/dump/wait_text.h"

enum { LISTED_CAUSES = 5, LISTED_IN_CYCLE = 20, LISTED_ROWS = 6, LISTED_ORDINARY = 3 };

/* The caller frees it. */
static char *way_out_of(const struct dump *dump, const struct dump_cause *cycle)
{
    SCOPED(array_free) thread_list threads = thread_selection_by_id(dump, cycle->threads);
    array_each(thread, threads)
        if ((*thread)->wait.is_timed)
            return memory_copy_text((*thread)->wait.kind == WAIT_SOCKET
                                        ? "a socket in it may have a timeout"
                                        : "a timeout may end it");
    array_each(thread, threads)
        if ((*thread)->wait.ending_signals || (*thread)->wait.kind == WAIT_POLL)
            return memory_copy_text("a signal's handler may end it");
    array_each(thread, threads)
        if ((*thread)->wait.has_other_ways_out)
            return wait_text_doubt(&(*thread)->wait)
                       ?: memory_copy_text("a process that stacktap cannot see might end it");
    return memory_copy_text("another holder might yet end it");
}

static void write_cause_heading(const struct dump_printer *printer, const struct dump_cause *cause)
{
    size_t count = arrlenu(cause->threads), behind = arrlenu(cause->behind);
    if (cause->kind == CAUSE_HOLDER) {
        dump_printer_print(printer, EMPHASIS_BOLD, "Root cause");
        fprintf(printer->stream, " of %zu thread%s wait\n", behind, behind == 1 ? "'s" : "s'");
        return;
    }
    if (cause->kind == CAUSE_CYCLE) {
        dump_printer_print(printer, EMPHASIS_ALARM, "Cycle of waits");
        SCOPED(pointer_free) char *way_out = way_out_of(printer->dump, cause);
        fprintf(printer->stream, " among %zu threads, but %s\n", count, way_out);
        return;
    }
    dump_printer_print(printer, EMPHASIS_ALARM, "%s",
                       cause->kind == CAUSE_DEADLOCK ? "DEADLOCK" : "ABANDONED");
    if (cause->kind == CAUSE_ABANDONED)
        fprintf(printer->stream, " lock: its holder is gone, and %zu thread%s for it", count,
                count == 1 ? " waits" : "s wait");
    else if (dump_find_thread(printer->dump, cause->threads[0], NULL)->wait.is_refused)
        fputs(": the kernel has refused a lock for good", printer->stream);
    else if (cause->is_whole_process)
        fprintf(printer->stream, ": %zu thread%s for %s, and no thread is left to unlock", count,
                count == 1 ? " waits" : "s wait", count == 1 ? "a lock" : "locks");
    else if (count == 1)
        fputs(" of 1 thread with itself", printer->stream);
    else
        fprintf(printer->stream, " among %zu threads", count);
    if (behind)
        fprintf(printer->stream, "; %zu more wait%s behind %s", behind, behind == 1 ? "s" : "",
                count == 1 ? "it" : "them");
    fputc('\n', printer->stream);
}

static void write_cause(const struct dump_printer *printer, const struct dump_cause *cause)
{
    dump_printer_start_paragraph(printer);
    write_cause_heading(printer, cause);
    SCOPED(array_free) thread_list roots = thread_selection_by_id(printer->dump, cause->threads);
    SCOPED(array_free) thread_list behind = thread_selection_by_id(printer->dump, cause->behind);
    bool is_cycle = cause->kind == CAUSE_DEADLOCK || cause->kind == CAUSE_CYCLE;
    if (cause->is_whole_process)
        place_text_write_sides(printer, 2, roots, LISTED_IN_CYCLE);
    else
        thread_text_write_waits(printer, 2, roots, is_cycle ? LISTED_IN_CYCLE : LISTED_ROWS);
    if (behind) {
        dump_printer_print(printer, EMPHASIS_FAINT,
                           "  behind %s:", arrlenu(roots) == 1 ? "it" : "them");
        fputc('\n', printer->stream);
        thread_text_write_waits(printer, 4, behind, LISTED_ROWS);
    }
}

static void write_trouble(const struct dump_printer *printer, enum cause_kind first,
                          enum cause_kind last)
{
    SCOPED(array_free) const struct dump_cause **causes = NULL;
    array_each(cause, printer->dump->causes)
        if (printer->findings->is_trouble[cause - printer->dump->causes] && cause->kind >= first &&
            cause->kind <= last)
            arrput(causes, cause);
    size_t count = arrlenu(causes), listed = dump_printer_limit(printer, count, LISTED_CAUSES);
    for (size_t i = 0; i < listed; i++)
        write_cause(printer, causes[i]);
    if (listed < count)
        fprintf(printer->stream, "\nand %zu more causes; --full lists them\n", count - listed);
}

void cause_text_write_trouble(const struct dump_printer *printer)
{
    write_trouble(printer, CAUSE_DEADLOCK, CAUSE_HOLDER);
}

void cause_text_write_stuck(const struct dump_printer *printer)
{
    write_trouble(printer, CAUSE_DEADLOCK, CAUSE_ABANDONED);
}

void cause_text_write_not_stuck(const struct dump_printer *printer)
{
    write_trouble(printer, CAUSE_CYCLE, CAUSE_HOLDER);
}

/* A single chain is shown link by link. Many, as between a pool and its clients, go by place. */
void cause_text_write_ordinary(const struct dump_printer *printer)
{
    const struct dump *dump = printer->dump;
    SCOPED(array_free) pid_t *end_ids = NULL, *waiter_ids = NULL;
    array_each(cause, dump->causes)
        if (!printer->findings->is_trouble[cause - dump->causes] &&
            !findings_holds_only_idle_runtime(dump, cause)) {
            array_extend(end_ids, cause->threads);
            array_each(tid, cause->behind)
                if (!dump_find_thread(dump, *tid, NULL)->is_runtime_idle)
                    arrput(waiter_ids, *tid);
        }
    if (!end_ids)
        return;
    SCOPED(array_free) thread_list ends = thread_selection_by_id(dump, end_ids);
    SCOPED(array_free) thread_list waiters = thread_selection_by_id(dump, waiter_ids);
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "Where the waits lead");
    fputc('\n', printer->stream);
    if (arrlenu(ends) == 1)
        thread_text_write_waits(printer, 2, waiters, LISTED_ROWS);
    else
        place_text_write(printer, 2, waiters, LISTED_ORDINARY);
    dump_printer_print(printer, EMPHASIS_FAINT, "  to:");
    fputc('\n', printer->stream);
    place_text_write(printer, 4, ends, LISTED_ORDINARY);
}
