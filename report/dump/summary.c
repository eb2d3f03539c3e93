#include "report/dump/summary.h"

#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "report/dump/thread_text.h"
#include "report/dump/wait_text.h"

enum { LISTED_CAUSES = 5, LISTED_IN_CYCLE = 20, LISTED_ROWS = 6 };

/* Shares of the time watched. */
#define BUSY_SHARE 0.1
#define STARVED_SHARE 0.25

static thread_list find_threads(const struct dump *dump, const pid_t *tids)
{
    thread_list threads = NULL;
    array_each(tid, tids) {
        const struct dump_thread *thread = dump_find_thread(dump, *tid, NULL);
        if (thread)
            arrput(threads, thread);
    }
    return threads;
}

/* Bits by which threads are selected. */
enum {
    RUNNING = 1,
    STOPPED = 2,
    UNINTERRUPTIBLE = 4,
    WATCHED = 8,
    NEVER_MOVED = 16,
    BUSY = 32,
    STARVED = 64
};

static unsigned traits_of(const struct dump_thread *thread)
{
    const struct dump_activity *activity = &thread->activity;
    return (thread->state == DUMP_RUNNING ? RUNNING : 0) |
           (dump_state_is_stopped(thread->state) ? STOPPED : 0) |
           (thread->state == DUMP_UNINTERRUPTIBLE ? UNINTERRUPTIBLE : 0) |
           (activity->was_watched ? WATCHED : 0) | (activity->never_moved ? NEVER_MOVED : 0) |
           (activity->cpu_share >= BUSY_SHARE ? BUSY : 0) |
           (activity->queued_share >= STARVED_SHARE ? STARVED : 0);
}

/* The targets' threads that have all the `wanted` traits, and none of the `unwanted`. */
static thread_list select_threads(const struct dump *dump, unsigned wanted, unsigned unwanted)
{
    thread_list threads = NULL;
    array_each(process, dump->processes)
        array_each(thread, process->threads)
            if (process->is_target && (traits_of(thread) & (wanted | unwanted)) == wanted)
                arrput(threads, thread);
    return threads;
}

static const char *way_out_of(const struct dump *dump, const struct dump_cause *cycle)
{
    SCOPED(array_free) thread_list threads = find_threads(dump, cycle->threads);
    array_each(thread, threads)
        if ((*thread)->wait.is_timed)
            return (*thread)->wait.kind == WAIT_SOCKET ? "a socket in it may have a timeout"
                                                       : "a timeout may end it";
    array_each(thread, threads)
        if ((*thread)->wait.ending_signals)
            return "a signal's handler may end it";
    array_each(thread, threads)
        if ((*thread)->wait.has_other_ways_out)
            return "a process that stacktap cannot see might end it";
    return "another holder might yet end it";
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
        fprintf(printer->stream, " among %zu threads, but %s\n", count,
                way_out_of(printer->dump, cause));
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
    write_cause_heading(printer, cause);
    SCOPED(array_free) thread_list roots = find_threads(printer->dump, cause->threads);
    SCOPED(array_free) thread_list behind = find_threads(printer->dump, cause->behind);
    bool is_cycle = cause->kind == CAUSE_DEADLOCK || cause->kind == CAUSE_CYCLE;
    thread_text_write_waits(printer, 2, roots, is_cycle ? LISTED_IN_CYCLE : LISTED_ROWS);
    if (behind) {
        dump_printer_print(printer, EMPHASIS_FAINT,
                           "  behind %s:", arrlenu(roots) == 1 ? "it" : "them");
        fputc('\n', printer->stream);
        thread_text_write_waits(printer, 4, behind, LISTED_ROWS);
    }
}

static void write_state(const struct dump_printer *printer, const char *verdict,
                        const char *meaning, unsigned traits)
{
    SCOPED(array_free) thread_list all = select_threads(printer->dump, 0, 0);
    SCOPED(array_free) thread_list some = select_threads(printer->dump, traits, 0);
    dump_printer_print(printer, EMPHASIS_BOLD, "%s", verdict);
    fprintf(printer->stream, ": %zu of %zu thread%s %s %s\n", arrlenu(some), arrlenu(all),
            text_plural(arrlen(all)), arrlenu(some) == 1 ? "is" : "are", meaning);
    thread_text_write_waits(printer, 2, some, LISTED_ROWS);
}

static void write_frozen(const struct dump_printer *printer)
{
    SCOPED(array_free) thread_list frozen = select_threads(printer->dump, STOPPED, 0);
    dump_printer_print(printer, EMPHASIS_ALARM, "FROZEN");
    fprintf(printer->stream, " by the cgroup %s: nothing runs until that is thawed\n",
            printer->dump->processes->frozen_by);
    thread_text_write_waits(printer, 2, frozen, LISTED_ROWS);
}

static int largest_first(const void *left, const void *right)
{
    thread_list a = *(const thread_list *)left, b = *(const thread_list *)right;
    if (!a || !b)
        return COMPARE(!a, !b);
    return COMPARE(arrlenu(b), arrlenu(a)) ?: COMPARE(a[0]->tid, b[0]->tid);
}

static void write_waiting(const struct dump_printer *printer)
{
    dump_printer_print(printer, EMPHASIS_BOLD, "WAITING");
    if (printer->dump->causes && printer->dump->causes->kind == CAUSE_CYCLE) {
        fputs(": threads wait for each other, though perhaps not for good\n", printer->stream);
        return;
    }
    if (printer->dump->processes->needs_signal)
        fputs(": every thread waits for another, with no timeout. Only a signal can wake the "
              "process\n",
              printer->stream);
    else
        fputs(": no deadlock found. That does not mean healthy: a program's own locks are "
              "invisible\n",
              printer->stream);
    if (printer->dump->causes || printer->dump->watched)
        return;
    SCOPED(array_free) thread_list all = select_threads(printer->dump, 0, 0);
    SCOPED(array_free) thread_list ordered = select_threads(printer->dump, UNINTERRUPTIBLE, 0);
    SCOPED(array_free_arrays)
    thread_list *groups = thread_groups_make(printer->dump, all, SAME_WAIT | SAME_LOCATION);
    array_sort(groups, largest_first);
    array_each(group, groups)
        array_each(thread, *group)
            if ((*thread)->state != DUMP_UNINTERRUPTIBLE)
                arrput(ordered, *thread);
    thread_text_write_waits(printer, 2, ordered, LISTED_ROWS);
}

static void write_shares(const struct dump_printer *printer, const char *heading, unsigned traits)
{
    SCOPED(array_free)
    thread_list threads = select_threads(printer->dump, traits, (BUSY | STARVED) & ~traits);
    if (threads)
        fprintf(printer->stream, "  %s:\n", heading);
    SCOPED(array_free_arrays)
    thread_list *groups = thread_groups_make(printer->dump, threads, SAME_BUSY_FRAME);
    size_t unlisted = arrlenu(threads);
    for (size_t i = 0; i < dump_printer_limit(printer, arrlenu(groups), LISTED_ROWS); i++) {
        double cpu = 0, queued = 0, count = (double)arrlenu(groups[i]);
        array_each(thread, groups[i]) {
            cpu += (*thread)->activity.cpu_share;
            queued += (*thread)->activity.queued_share;
        }
        SCOPED(pointer_free) char *label = thread_text_label(printer, groups[i]);
        const char *under = groups[i][0]->activity.busy_under;
        fprintf(printer->stream, "    %s: %.0f%% on a CPU, %.0f%% queued for one%s%s%s\n", label,
                100 * cpu / count, 100 * queued / count, count > 1 ? " each" : "",
                under ? ", under " : "", under ? under : "");
        unlisted -= arrlenu(groups[i]);
    }
    if (unlisted)
        fprintf(printer->stream, "    and %zu more threads\n", unlisted);
}

static void write_watch(const struct dump_printer *printer)
{
    SCOPED(array_free) thread_list watched = select_threads(printer->dump, WATCHED, 0);
    SCOPED(array_free) thread_list still = select_threads(printer->dump, WATCHED | NEVER_MOVED, 0);
    SCOPED(array_free) thread_list busy = select_threads(printer->dump, BUSY, 0);
    SCOPED(array_free) thread_list starved = select_threads(printer->dump, STARVED, 0);
    fputc('\n', printer->stream);
    dump_printer_print(printer, EMPHASIS_BOLD, "Watched");
    fprintf(
        printer->stream, " %zu thread%s for %s: %zu busy, %zu starved of CPU, %zu never moved\n",
        arrlenu(watched), text_plural(arrlen(watched)), duration_show(printer->dump->watched).text,
        arrlenu(busy), arrlenu(starved), arrlenu(still));
    write_shares(printer, "busy", BUSY);
    write_shares(printer, "busy, and starved of CPU", BUSY | STARVED);
    write_shares(printer, "starved of CPU", STARVED);
    if (still)
        fputs("  never moved:\n", printer->stream);
    thread_text_write_waits(printer, 4, still, LISTED_ROWS);
}

static void write_strings(const struct dump_printer *printer)
{
    const struct dump *dump = printer->dump;
    const char *gap = "\n";
    array_each(process, dump->processes)
        array_each(string, process->strings) {
            fputs(gap, printer->stream);
            gap = "";
            dump_printer_print(printer, EMPHASIS_BOLD, "%s", string->symbol);
            if (arrlenu(dump->processes) > 1)
                fprintf(printer->stream, " in process %d", process->pid);
            if (string->value)
                fprintf(printer->stream, " = \"%s\"\n", string->value);
            else
                fprintf(printer->stream, " is unavailable: %s\n", string->problem);
        }
}

/* Writes those that wait on the same mount as the first, and leaves the others in the list. */
static void write_hung_mount(const struct dump_printer *printer, thread_list *threads)
{
    const struct wait_mount *mount = &(*threads)[0]->wait.mount;
    SCOPED(array_free) thread_list all = TAKE(*threads);
    SCOPED(array_free) thread_list waiters = NULL;
    array_each(thread, all) {
        thread_list *list = strcmp((*thread)->wait.mount.point, mount->point) ? threads : &waiters;
        arrput(*list, *thread);
    }
    SCOPED(pointer_free) char *name = wait_text_mount(mount);
    dump_printer_print(printer, EMPHASIS_ALARM, "HUNG MOUNT");
    fprintf(printer->stream, " %s: no answer in %s, to %zu thread%s or to stacktap\n", name,
            duration_show(mount->silence).text, arrlenu(waiters), text_plural(arrlen(waiters)));
    thread_text_write_waits(printer, 2, waiters, LISTED_ROWS);
}

/* A blank line parts each from what comes before it, or else from what comes after. */
static void write_hung_mounts(const struct dump_printer *printer, bool is_first)
{
    SCOPED(array_free) thread_list threads = NULL;
    array_each(process, printer->dump->processes)
        array_each(thread, process->threads)
            if (thread->wait.mount.point)
                arrput(threads, thread);
    while (threads) {
        fputs(is_first ? "" : "\n", printer->stream);
        write_hung_mount(printer, &threads);
        fputs(is_first ? "\n" : "", printer->stream);
    }
}

void summary_write(const struct dump_printer *printer)
{
    const struct dump *dump = printer->dump;
    if (!dump_is_stuck(dump))
        write_hung_mounts(printer, true);
    if (dump->verdict == VERDICT_RUNNING)
        write_state(printer, "RUNNING", "on a CPU or queued for one", RUNNING);
    else if (dump->verdict == VERDICT_STOPPED && dump->processes->frozen_by)
        write_frozen(printer);
    else if (dump->verdict == VERDICT_STOPPED)
        write_state(printer, "STOPPED", "stopped", STOPPED);
    else if (dump->verdict == VERDICT_WAITING)
        write_waiting(printer);

    size_t count = arrlenu(dump->causes),
           listed = dump_printer_limit(printer, count, LISTED_CAUSES);
    for (size_t i = 0; i < listed; i++) {
        if (i || dump->causes[i].kind > CAUSE_ABANDONED)
            fputc('\n', printer->stream);
        write_cause(printer, &dump->causes[i]);
    }
    if (listed < count)
        fprintf(printer->stream, "\nand %zu more causes; --full lists them\n", count - listed);
    if (dump_is_stuck(dump))
        write_hung_mounts(printer, false);
    if (dump->watched)
        write_watch(printer);
    write_strings(printer);
}
