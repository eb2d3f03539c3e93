/* Waits that name no one who could end them: sleeps, signals, and System V and POSIX IPC. */
#include <signal.h>
#include <string.h>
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
    if (!wait->is_timed) {
        wait->phrase = "in a sleep with no end";
    } else if (call->number == SYS_clock_nanosleep && (call->arguments[1] & TIMER_ABSTIME)) {
        clockid_t clock = (clockid_t)call->arguments[0];
        wait->phrase = "in a sleep until a set time";
        int64_t left = shares_our_clock(waiter->tid, clock) ? length - clock_read(clock) : 0;
        if (left > 0)
            arrput(wait->details, dump_text(waiter->dump, "%s to go", duration_show(left).text));
    } else {
        wait->phrase =
            length < 0 ? "in a sleep"
                       : dump_text(waiter->dump, "in a sleep of %s", duration_show(length).text);
    }
}

/* NULL unless there are few enough to read at a glance. */
static const char *name_signals(struct dump *dump, uint64_t set)
{
    enum { MOST_NAMED = 6 };
    const char *names = NULL;
    for (int number = 1; number < NSIG && __builtin_popcountll(set) <= MOST_NAMED; number++) {
        if (!(set >> (number - 1) & 1))
            continue;
        const char *known = sigabbrev_np(number);
        const char *name =
            known ? dump_text(dump, "SIG%s", known) : dump_text(dump, "signal %d", number);
        names = names ? dump_text(dump, "%s or %s", names, name) : name;
    }
    return names;
}

void signal_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    const struct system_call *call = &waiter->call;
    bool has_set = call->number == SYS_rt_sigtimedwait;
    uint64_t set;
    if (has_set && waiter_read(waiter, call->arguments[0], &set, sizeof set))
        wait->on = name_signals(waiter->dump, set);
    wait->is_timed = has_set && call->arguments[2];
    wait->phrase = dump_text(waiter->dump, "for %s", wait->on ?: "a signal");
}

void ipc_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    static const struct {
        long number;
        const char *verb, *object; /* no object if the first argument is a descriptor */
        int timeout_argument;      /* 0 if there is none */
    } calls[] = {
        {SYS_semop, "on", "System V semaphore set", 0},
        {SYS_semtimedop, "on", "System V semaphore set", 3},
        {SYS_msgrcv, "to receive from", "System V message queue", 0},
        {SYS_msgsnd, "to send to", "System V message queue", 0},
        {SYS_mq_timedreceive, "to receive from message queue", NULL, 4},
        {SYS_mq_timedsend, "to send to message queue", NULL, 4},
    };
    const uint64_t *arguments = waiter->call.arguments;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (calls[i].number != waiter->call.number)
            continue;
        wait->on = calls[i].object
                       ? dump_text(waiter->dump, "%s %d", calls[i].object, (int)arguments[0])
                       : descriptor_name(waiter, (int)arguments[0]);
        wait->is_timed = calls[i].timeout_argument && arguments[calls[i].timeout_argument];
        if (wait->on)
            wait->phrase = dump_text(waiter->dump, "%s %s", calls[i].verb, wait->on);
    }
}
