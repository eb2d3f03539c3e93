#include "inspect/thread_stillness.h"

#include <string.h>

#include "base/array.h"

/* A word below sp may be a signal handler's or our own stop's doing. */
static bool has_same_stack(const struct inspected_thread *thread)
{
    const struct snapshot_range *range = &thread->snapshot.ranges[0];
    uint64_t sp = thread->snapshot.registers.values[REGISTER_SP];
    if (!thread->snapshot.range_count || sp - range->start >= range->size)
        return false;
    size_t skipped = sp - range->start, size = range->size - skipped;
    SCOPED(pointer_free) void *now = memory_resize(NULL, size);
    return remote_read_all(thread->remote, sp, now, size) &&
           memcmp(now, range->bytes + skipped, size) == 0;
}

bool thread_is_as_read(const struct inspected_thread *thread, struct run_mark *mark)
{
    pid_t tid = thread->remote.tid;
    struct blocked_place place;
    /* Not by the call's number, which becomes restart_syscall after a stop. */
    return task_peek_mark(tid, mark) && task_peek_activity(tid, &place) == ACTIVITY_BLOCKED &&
           place.registers.values[REGISTER_SP] == thread->snapshot.registers.values[REGISTER_SP] &&
           place.registers.values[REGISTER_PC] == thread->snapshot.registers.values[REGISTER_PC] &&
           memcmp(place.call.arguments, thread->call.arguments, sizeof place.call.arguments) == 0 &&
           (mark->arrivals == thread->arrivals || has_same_stack(thread));
}

/* In this order, since a thread that has been woken shows as running before it gets a CPU. */
bool thread_has_slept(pid_t tid, uint64_t arrivals)
{
    struct blocked_place place;
    struct run_mark mark;
    return task_peek_activity(tid, &place) == ACTIVITY_BLOCKED && task_peek_mark(tid, &mark) &&
           mark.arrivals == arrivals;
}
