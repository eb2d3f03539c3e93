#include "report/dump/thread_text.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "report/dump/location_text.h"
#include "report/dump/text_rows.h"
#include "report/dump/wait_text.h"

enum { LISTED_NAMES = 2, LISTED_RANGES = 3, LISTED_HOLDERS = 3 };

static void append_names(const struct dump_printer *printer, char **text, thread_list group)
{
    SCOPED(interner_clear) struct interner names = {0};
    array_each(thread, group)
        interner_keep(&names, dump_thread_name(*thread));
    size_t count = arrlenu(names.entries),
           listed = dump_printer_limit(printer, count, LISTED_NAMES);
    for (size_t i = 0; i < listed; i++)
        memory_append(text, "%s\"%s\"", i ? ", " : " ", (const char *)names.entries[i].bytes);
    if (listed < count)
        memory_append(text, ", ...");
}

static void append_ids(const struct dump_printer *printer, char **text, thread_list group)
{
    size_t count = arrlenu(group), next = 0;
    for (size_t ranges = 0; next < count && (ranges < LISTED_RANGES || printer->style.full);
         ranges++) {
        size_t first = next++;
        while (next < count && group[next]->tid == group[next - 1]->tid + 1)
            next++;
        memory_append(text, "%s%d", first ? ", " : " (", group[first]->tid);
        if (next - first > 1)
            memory_append(text, "-%d", group[next - 1]->tid);
    }
    memory_append(text, "%s)", next < count ? ", ..." : "");
}

/* `20 processes "worker" (414-433)`, or `40 threads "io" (414-453) of 4 processes`. NULL if they
 * are all of one process. */
static char *label_across_processes(const struct dump_printer *printer, thread_list group)
{
    SCOPED(interner_clear) struct interner pids = {0};
    bool are_whole = true;
    array_each(thread, group) {
        struct dump_process *process = NULL;
        dump_find_thread(printer->dump, (*thread)->tid, &process);
        interner_add(&pids, &process->pid, sizeof process->pid);
        are_whole &= arrlenu(process->threads) == 1;
    }
    if (interner_count(&pids) == 1)
        return NULL;
    char *text = memory_format("%zu %s", arrlenu(group), are_whole ? "processes" : "threads");
    append_names(printer, &text, group);
    append_ids(printer, &text, group);
    if (!are_whole)
        memory_append(&text, " of %zu processes", interner_count(&pids));
    return text;
}

char *thread_text_label(const struct dump_printer *printer, thread_list group)
{
    char *text = label_across_processes(printer, group);
    if (text)
        return text;
    struct dump_process *process = NULL;
    dump_find_thread(printer->dump, group[0]->tid, &process);
    bool names_process = process && arrlenu(printer->dump->processes) > 1;
    if (names_process && arrlenu(process->threads) == 1)
        return memory_format("process %d \"%s\"", process->pid, group[0]->name);

    if (arrlenu(group) == 1) {
        memory_append(&text, "thread %d \"%s\"", group[0]->tid, dump_thread_name(group[0]));
    } else {
        memory_append(&text, "%zu threads", arrlenu(group));
        append_names(printer, &text, group);
        append_ids(printer, &text, group);
    }
    if (names_process)
        memory_append(&text, " of process %d", process->pid);
    return text;
}

static void append_holder(const struct dump_printer *printer, char **text,
                          const struct dump_thread *waiter, const struct dump_holder *holder)
{
    pid_t id = holder->tid ? holder->tid : holder->pid;
    struct dump_process *own = NULL;
    dump_find_thread(printer->dump, waiter->tid, &own);
    const struct dump_thread *thread = dump_find_thread(printer->dump, id, NULL);
    if (holder->is_gone && !id)
        memory_append(text, "a thread that is gone");
    else if (holder->is_gone && !dump_holder_is_surely_gone(waiter, holder))
        memory_append(text, "%d if it was taken before a fork, or else by %d, which is gone",
                      holder->heir, id);
    else if (holder->is_gone)
        memory_append(text, "%d, which is gone", id);
    else if (holder->tid == waiter->tid)
        memory_append(text, "itself");
    else if (thread && own && own->pid != holder->pid)
        memory_append(text, "%d \"%s\"", id, thread->name);
    else
        memory_append(text, "%s%d", holder->tid ? "" : "process ", id);
}

/* Rounded down to what is shown, since it is a lower bound. */
static struct duration_text show_at_least(int64_t duration)
{
    int64_t unit = duration >= 2 * HOUR ? HOUR : duration >= 2 * MINUTE ? MINUTE : SECOND;
    int64_t step = duration < 99 * unit ? unit / 10 : unit;
    return duration_show(duration - duration % step);
}

/* Less than a second would only be noise. */
static void append_waited(const struct dump_printer *printer, char **text, thread_list group)
{
    int64_t shortest = INT64_MAX, longest = 0;
    array_each(thread, group) {
        shortest = MIN(shortest, dump_thread_waited(printer->dump, *thread));
        longest = MAX(longest, dump_thread_waited(printer->dump, *thread));
    }
    if (shortest >= SECOND && shortest >= longest / 2)
        memory_append(text, " (%s or more)", show_at_least(shortest).text);
    else if (longest >= SECOND)
        memory_append(text, " (the longest, %s or more)", show_at_least(longest).text);
}

static char *shared_status(const struct dump_printer *printer, thread_list group)
{
    const struct dump_thread *thread = group[0];
    const struct dump_wait *wait = &thread->wait;
    bool is_one = arrlenu(group) == 1;
    const char *is = is_one ? "is" : "are";
    bool is_stopped = dump_state_is_stopped(thread->state);
    const char *how = thread->state == DUMP_FROZEN   ? "frozen"
                      : thread->state == DUMP_TRACED ? "stopped by a tracer"
                                                     : "stopped by a signal";
    if (is_stopped && (wait->kind == WAIT_STOPPED || wait->kind == WAIT_NONE))
        return memory_format("%s %s", is, how);
    if (wait->kind == WAIT_NONE)
        return memory_format("%s %s", is, dump_state_name(thread->state));

    char *text = NULL;
    SCOPED(pointer_free) char *phrase = wait_text_phrase(wait);
    memory_append(&text, "%s %s", is_one ? "waits" : "wait", phrase);
    size_t count = arrlenu(wait->holders),
           listed = dump_printer_limit(printer, count, LISTED_HOLDERS);
    for (size_t i = 0; i < listed; i++) {
        memory_append(&text, "%s", i ? ", " : wait_text_before_holders(wait));
        append_holder(printer, &text, thread, &wait->holders[i]);
    }
    if (listed < count)
        memory_append(&text, " and %zu more", count - listed);
    if (wait->changes_hands)
        memory_append(&text, ", which keeps changing hands");
    if (wait->is_timed && wait->needs_all_holders && count)
        memory_append(&text, " (may time out)");
    if (is_stopped)
        memory_append(&text, ", and %s %s", is, how);
    return text;
}

char *thread_text_status(const struct dump_printer *printer, thread_list group)
{
    char *text = shared_status(printer, group);
    append_waited(printer, &text, group);
    return text;
}

/* For threads that wait at one place, but not all on the same thing. */
static char *varied_status(thread_list group)
{
    static const char *const phrases[WAIT_KIND_COUNT] = {
        [WAIT_MUTEX] = "for mutexes",
        [WAIT_RWLOCK] = "for rwlocks",
        [WAIT_STDIO_LOCK] = "for stdio locks",
        [WAIT_JOIN] = "to join threads",
        [WAIT_CONDITION] = "on condition variables",
        [WAIT_SEMAPHORE] = "on semaphores",
        [WAIT_FUTEX] = "on futexes",
        [WAIT_FILE_LOCK] = "for file locks",
        [WAIT_PIPE] = "on pipes",
        [WAIT_SOCKET] = "on sockets",
        [WAIT_CHILD] = "for children",
        [WAIT_SLEEP] = "in sleeps",
        [WAIT_DISK] = "uninterruptibly",
    };
    const struct dump_wait *wait = &group[0]->wait;
    SCOPED(pointer_free) char *first = wait_text_phrase(wait);
    bool is_shared = true;
    for (size_t i = 1; i < arrlenu(group) && is_shared; i++) {
        SCOPED(pointer_free) char *phrase = wait_text_phrase(&group[i]->wait);
        is_shared = strcmp(phrase, first) == 0;
    }
    if (!is_shared && (wait->operation == OPERATION_LOCK || wait->operation == OPERATION_RLOCK))
        return memory_copy_text("wait for locks");
    if (is_shared || phrases[wait->kind])
        return memory_format("wait %s", is_shared ? first : phrases[wait->kind]);
    return memory_format("wait in %s", wait->call ?: "the kernel");
}

char *thread_text_mixed_status(const struct dump_printer *printer, thread_list group)
{
    SCOPED(array_free_arrays)
    thread_list *waits = thread_groups_make(printer->dump, group, SAME_WAIT | ANY_PROCESS);
    char *text = arrlenu(waits) == 1 || dump_state_is_stopped(group[0]->state)
                     ? shared_status(printer, group)
                     : varied_status(group);
    append_waited(printer, &text, group);
    return text;
}

void thread_text_write_waits(const struct dump_printer *printer, int indent, thread_list threads,
                             size_t limit)
{
    SCOPED(array_free_arrays)
    thread_list *groups =
        thread_groups_make(printer->dump, threads, SAME_WAIT | SAME_LOCATION | ANY_PROCESS);
    SCOPED(text_rows_free) struct text_row *rows = NULL;
    size_t unlisted = arrlenu(threads);
    for (size_t i = 0; i < dump_printer_limit(printer, arrlenu(groups), limit); i++) {
        SCOPED(pointer_free) char *label = thread_text_label(printer, groups[i]);
        SCOPED(pointer_free) char *status = thread_text_status(printer, groups[i]);
        char *location = location_text_of_group(&printer->findings->places, groups[i]);
        arrput(rows, ((struct text_row){memory_format("%s %s", label, status), location}));
        unlisted -= arrlenu(groups[i]);
    }
    text_rows_write(printer->stream, indent, rows);
    if (unlisted)
        fprintf(printer->stream, "%*sand %zu more threads\n", indent, "", unlisted);
}
