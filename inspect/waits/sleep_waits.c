/* Waits for a time or for a signal. */
#include <sys/syscall.h>

#include "base/duration.h"
#include "inspect/waits/waiter.h"
#include "target/live/namespace.h"

/* From a timespec, or from a timeval if `unit` is a microsecond. -1 if unreadable or out of range.
 */
static int64_t read_time(const struct waiter *waiter, uint64_t address, int64_t unit)
{
    struct timespec time;
    if (!waiter_read(waiter, address, &time, sizeof time) || time.tv_sec < 0 ||
        time.tv_sec >= INT64_MAX / SECOND || time.tv_nsec < 0 || time.tv_nsec >= SECOND / unit)
        return -1;
    return time.tv_sec * SECOND + time.tv_nsec * unit;
}

static int64_t sleep_length(const struct waiter *waiter)
{
    const uint64_t *arguments = waiter->call.arguments;
    switch (waiter->call.number) {
    case SYS_nanosleep:
        return read_time(waiter, arguments[0], 1);
    case SYS_poll:
        return (int)arguments[2] * MILLISECOND;
    case SYS_select:
        return read_time(waiter, arguments[4], MICROSECOND);
    case SYS_pselect6:
        return read_time(waiter, arguments[4], 1);
    default:
        return read_time(waiter, arguments[2], 1);
    }
}

static bool shares_our_clock(pid_t tid, clockid_t clock)
{
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME)
        return clock == CLOCK_REALTIME;
    return namespace_is_ours(tid, "time");
}

void sleep_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    const struct system_call *call = &waiter->call;
    int64_t length = sleep_length(waiter);
    wait->is_timed = poll_is_timed(call);
    if (call->number == SYS_clock_nanosleep && (call->arguments[1] & TIMER_ABSTIME)) {
        clockid_t clock = (clockid_t)call->arguments[0];
        wait->operation = OPERATION_SLEEP_UNTIL;
        int64_t left = shares_our_clock(waiter->tid, clock) ? length - clock_read(clock) : 0;
        wait->duration = left > 0 ? left : 0;
    } else {
        wait->operation = OPERATION_SLEEP;
        wait->duration = length;
    }
}

void signal_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    const struct system_call *call = &waiter->call;
    bool has_set = call->number == SYS_rt_sigtimedwait;
    uint64_t set;
    if (has_set && waiter_read(waiter, call->arguments[0], &set, sizeof set))
        wait->on = (struct wait_object){OBJECT_SIGNALS, .number = set};
    wait->is_timed = has_set && call->arguments[2];
    wait->operation = OPERATION_WAIT_SIGNAL;
}
