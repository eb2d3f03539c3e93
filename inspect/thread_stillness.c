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
    if (!task_peek_mark(tid, mark) || task_peek_activity(tid, &place) != ACTIVITY_BLOCKED)
        return false;
    const uint64_t *now = place.registers.values, *then = thread->snapshot.registers.values;
    bool is_rewound = machine_stop_rewind && place.call.number == NO_SYSTEM_CALL &&
                      now[REGISTER_PC] + machine_stop_rewind == then[REGISTER_PC];
    /* Not by the call's number, which becomes restart_syscall after a stop. */
    bool is_same_call =
        now[REGISTER_PC] == then[REGISTER_PC] &&
        memcmp(place.call.arguments, thread->call.arguments, sizeof place.call.arguments) == 0;
    return now[REGISTER_SP] == then[REGISTER_SP] && (is_same_call || is_rewound) &&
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
