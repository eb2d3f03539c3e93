#include "profile/dump.h"

#include "base/sorted.h"
#include "base/text.h"

struct dump *dump_create(void)
{
    return NEW(struct dump);
}

void dump_process_clear(struct dump_process *process)
{
    array_each(thread, process->threads) {
        array_each(frame, thread->frames)
            arrfree(frame->arguments);
        arrfree(thread->frames);
        dump_wait_clear(&thread->wait);
    }
    arrfree(process->threads);
    arrfree(process->strings);
    goroutines_destroy(process->goroutines);
}

void dump_clear_causes(struct dump *dump)
{
    array_each(cause, dump->causes) {
        arrfree(cause->threads);
        arrfree(cause->behind);
    }
    arrfree(dump->causes);
}

void dump_destroy(struct dump *dump)
{
    array_each(process, dump->processes)
        dump_process_clear(process);
    arrfree(dump->processes);
    arrfree(dump->core.files);
    dump_clear_causes(dump);
    interner_clear(&dump->texts);
    free(dump);
}

const char *dump_text(struct dump *dump, const char *format, ...)
{
    SCOPED(pointer_free) char *raw = MEMORY_FORMAT_REST(format);
    SCOPED(pointer_free) char *clean = text_clean(raw);
    return interner_keep(&dump->texts, clean);
}

struct dump_process *dump_find_process(const struct dump *dump, pid_t pid)
{
    array_each(process, dump->processes)
        if (process->pid == pid)
            return process;
    return NULL;
}

struct dump_thread *dump_find_thread(const struct dump *dump, pid_t tid,
                                     struct dump_process **process)
{
    array_each(candidate, dump->processes) {
        struct dump_thread *thread = array_last_up_to(candidate->threads, tid, tid);
        if (!thread || thread->tid != tid)
            continue;
        if (process)
            *process = candidate;
        return thread;
    }
    return NULL;
}

int64_t dump_thread_waited(const struct dump *dump, const struct dump_thread *thread)
{
    bool is_stalled = thread->tid == dump->stall.tid && dump->stall.waited > thread->waited;
    return is_stalled ? dump->stall.waited : thread->waited;
}

bool dump_holder_is_surely_gone(const struct dump_thread *waiter, const struct dump_holder *holder)
{
    bool is_abandoned =
        waiter->cause && waiter->cause->kind == CAUSE_ABANDONED && !waiter->is_behind_cause;
    return holder->is_gone && (!holder->heir || is_abandoned);
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_WAITING] = "waiting",   [VERDICT_RUNNING] = "running",
        [VERDICT_STOPPED] = "stopped",   [VERDICT_ABANDONED] = "abandoned",
        [VERDICT_DEADLOCK] = "deadlock", [VERDICT_CRASHED] = "crashed",
    };
    return names[verdict];
}

const char *dump_state_name(enum dump_state state)
{
    static const char *const names[] = {
        [DUMP_RUNNING] = "running",
        [DUMP_SLEEPING] = "sleeping",
        [DUMP_UNINTERRUPTIBLE] = "uninterruptible",
        [DUMP_STOPPED] = "stopped",
        [DUMP_TRACED] = "traced",
        [DUMP_FROZEN] = "frozen",
    };
    return names[state];
}
