/* The text report: the answer, then each process's stacks, the interesting ones first. */
#include "base/text.h"
#include "base/array.h"
#include "report/dump/stack.h"
#include "report/dump/wait_text.h"

enum { LISTED_STACKS = 60, LISTED_WAITS = 4, LISTED_DETAILS = 8 };

enum interest {
    ROOT_CAUSE,
    RUNNING,
    UNINTERRUPTIBLE,
    BEHIND_CAUSE,
    BEHIND_LOCK,
    MAIN_THREAD,
    IDLE
};

struct ranked {
    const struct dump_thread *thread;
    enum interest interest;
};

static bool is_lock(enum wait_kind kind)
{
    return kind == WAIT_MUTEX || kind == WAIT_RWLOCK || kind == WAIT_STDIO_LOCK ||
           kind == WAIT_FILE_LOCK;
}

static enum interest interest_alone(const struct dump_thread *thread, pid_t pid)
{
    if (thread->state == DUMP_RUNNING)
        return RUNNING;
    if (thread->state == DUMP_UNINTERRUPTIBLE)
        return UNINTERRUPTIBLE;
    if (is_lock(thread->wait.kind))
        return BEHIND_LOCK;
    return thread->tid == pid ? MAIN_THREAD : IDLE;
}

static void raise_interest(const struct dump *dump, const struct dump_process *process,
                           struct ranked *ranks, const pid_t *tids, enum interest interest)
{
    array_each(tid, tids) {
        struct dump_process *owner = NULL;
        const struct dump_thread *thread = dump_find_thread(dump, *tid, &owner);
        if (owner == process && interest < ranks[thread - process->threads].interest)
            ranks[thread - process->threads].interest = interest;
    }
}

static int by_interest(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->interest != b->interest ? COMPARE(a->interest, b->interest)
                                      : COMPARE(a->thread->tid, b->thread->tid);
}

static thread_list order_threads(const struct dump *dump, const struct dump_process *process)
{
    SCOPED(array_free) struct ranked *ranks = NULL;
    array_each(thread, process->threads)
        arrput(ranks, ((struct ranked){thread, interest_alone(thread, process->pid)}));
    if (!ranks)
        return NULL;
    array_each(cause, dump->causes) {
        raise_interest(dump, process, ranks, cause->threads, ROOT_CAUSE);
        raise_interest(dump, process, ranks, cause->behind, BEHIND_CAUSE);
    }
    array_sort(ranks, by_interest);
    thread_list threads = NULL;
    array_each(rank, ranks)
        arrput(threads, rank->thread);
    return threads;
}

static void write_wait(const struct page *page, thread_list group)
{
    SCOPED(pointer_free) char *who = page_who(page, group);
    SCOPED(pointer_free) char *doing = page_doing(page, group);
    page_print(page, INK_BOLD, "  %s", who);
    fprintf(page->stream, " %s\n", doing);
    SCOPED(wait_text_details_free) char **details = wait_text_details(&group[0]->wait);
    size_t listed = page_limit(page, arrlenu(details), LISTED_DETAILS);
    for (size_t i = 0; i < listed; i++)
        fprintf(page->stream, "  | %s\n", details[i]);
    if (listed < arrlenu(details))
        fprintf(page->stream, "  | and %zu more\n", arrlenu(details) - listed);
}

/* Threads with one stack may each wait on a thing of their own, as a server's do on sockets. */
static void write_group(const struct page *page, thread_list group)
{
    SCOPED(groups_free) thread_list *waits = groups_make(page->dump, group, SAME_WAIT);
    size_t unlisted = arrlenu(group);
    fputc('\n', page->stream);
    for (size_t i = 0; i < page_limit(page, arrlenu(waits), LISTED_WAITS); i++) {
        write_wait(page, waits[i]);
        unlisted -= arrlenu(waits[i]);
    }
    if (unlisted)
        fprintf(page->stream, "  and %zu more threads with this stack\n", unlisted);
    stack_write(page, group);
}

static void write_process(const struct page *page, const struct dump_process *process)
{
    size_t unlisted = arrlenu(process->threads);
    fputc('\n', page->stream);
    page_print(page, INK_BOLD, "Process %d", process->pid);
    if (unlisted)
        fprintf(page->stream, ", %zu thread%s", unlisted, text_plural((long long)unlisted));
    fprintf(page->stream, "%s: %s\n", process->is_target ? "" : ", reached through a wait",
            process->command ? process->command : "unknown command");
    if (process->problem)
        fprintf(page->stream, "  not read: %s\n", process->problem);

    SCOPED(array_free) thread_list threads = order_threads(page->dump, process);
    SCOPED(groups_free)
    thread_list *groups =
        groups_make(page->dump, threads, SAME_STACK | (page->style.full ? SAME_ARGUMENTS : 0));
    for (size_t i = 0; i < page_limit(page, arrlenu(groups), LISTED_STACKS); i++) {
        write_group(page, groups[i]);
        unlisted -= arrlenu(groups[i]);
    }
    if (unlisted)
        fprintf(page->stream, "\n  and %zu threads with other stacks; --full shows them\n",
                unlisted);
}

void dump_report_text(FILE *stream, const struct dump *dump, struct dump_style style)
{
    struct page page = {stream, dump, style};
    answer_write(&page);
    array_each(process, dump->processes)
        write_process(&page, process);
}
