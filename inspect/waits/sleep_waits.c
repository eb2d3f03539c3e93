/* Waits that name no one who could end them: sleeps, signals, and System V and POSIX IPC. */
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/duration.h"
#include "inspect/waits/waiter.h"
#include "target/live/proc.h"

/* From a timespec, or from a timeval if `unit` is a microsecond. -1 if unreadable or absurd. */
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
    struct stat ours, theirs;
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME)
        return clock == CLOCK_REALTIME;
    return stat("/proc/self/ns/time", &ours) != 0 ||
           (stat(proc_path("/proc/%d/ns/time", tid).text, &theirs) == 0 &&
            ours.st_ino == theirs.st_ino);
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

void ipc_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    static const struct {
        long number;
        enum wait_operation operation;
        enum wait_object_type type; /* of the first argument */
        int timeout_argument;       /* 0 if there is none */
    } calls[] = {
        {SYS_semop, OPERATION_SEMOP, OBJECT_SEMAPHORE_SET, 0},
        {SYS_semtimedop, OPERATION_SEMOP, OBJECT_SEMAPHORE_SET, 3},
        {SYS_msgrcv, OPERATION_DEQUEUE, OBJECT_MESSAGE_QUEUE, 0},
        {SYS_msgsnd, OPERATION_ENQUEUE, OBJECT_MESSAGE_QUEUE, 0},
        {SYS_mq_timedreceive, OPERATION_DEQUEUE, OBJECT_FILE, 4},
        {SYS_mq_timedsend, OPERATION_ENQUEUE, OBJECT_FILE, 4},
    };
    const uint64_t *arguments = waiter->call.arguments;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (calls[i].number != waiter->call.number)
            continue;
        wait->operation = calls[i].operation;
        wait->on = calls[i].type == OBJECT_FILE
                       ? descriptor_object(waiter, (int)arguments[0])
                       : (struct wait_object){calls[i].type, .number = (uint32_t)arguments[0]};
        wait->is_timed = calls[i].timeout_argument && arguments[calls[i].timeout_argument];
    }
}
