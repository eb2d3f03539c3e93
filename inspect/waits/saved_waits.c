/* Waits other than on a futex, from registers and memory alone, which is all that a core has. What
 * a descriptor was, and who could have ended the wait, only the kernel knew. */
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>

#include "inspect/waits/waiter.h"

static struct wait_object first_descriptor(const struct waiter *waiter)
{
    if (waiter->call.arguments[0] == LOST_ARGUMENT)
        return (struct wait_object){0};
    return (struct wait_object){OBJECT_STREAM, .number = (uint32_t)waiter->call.arguments[0]};
}

static void describe_descriptor(const struct waiter *waiter, struct dump_wait *wait)
{
    enum transfer transfer = waiter->traits->transfer;
    long number = waiter->call.number;
    wait->on = first_descriptor(waiter);
    if (number == SYS_accept || number == SYS_accept4)
        wait->operation = OPERATION_ACCEPT;
    else if (number == SYS_recvfrom || number == SYS_recvmsg || number == SYS_recvmmsg)
        wait->operation = OPERATION_RECEIVE;
    else
        wait->operation = transfer == TRANSFER_IN    ? OPERATION_READ
                          : transfer == TRANSFER_OUT ? OPERATION_WRITE
                                                     : OPERATION_CALL;
}

static void describe_file_lock(const struct waiter *waiter, struct dump_wait *wait)
{
    int command = (int)waiter->call.arguments[1];
    struct flock range;
    if (waiter->call.number == SYS_flock) {
        wait->wanted_lock = (struct file_lock_mode){FILE_LOCK_FLOCK, command & LOCK_EX};
    } else if ((command == F_SETLKW || command == F_OFD_SETLKW) &&
               waiter_read(waiter, waiter->call.arguments[2], &range, sizeof range)) {
        wait->wanted_lock = (struct file_lock_mode){
            command == F_SETLKW ? FILE_LOCK_POSIX : FILE_LOCK_OFD, range.l_type == F_WRLCK};
    } else {
        wait->kind = WAIT_UNKNOWN;
        return;
    }
    wait->on = first_descriptor(waiter);
    wait->operation = OPERATION_LOCK_FILE;
    wait->is_timed = false;
}

/* When it is interrupted, a sleep often has its length overwritten with the time that is left. */
static void describe_sleep(const struct waiter *waiter, struct dump_wait *wait)
{
    const uint64_t *arguments = waiter->call.arguments;
    long number = waiter->call.number;
    if (number == SYS_clock_nanosleep && arguments[1] & TIMER_ABSTIME) {
        wait->operation = OPERATION_SLEEP_UNTIL;
        return;
    }
    sleep_wait_describe(waiter, wait);
    bool is_intact = number == SYS_poll ||
                     (number == SYS_nanosleep && arguments[0] != arguments[1]) ||
                     (number == SYS_clock_nanosleep && arguments[2] != arguments[3]);
    if (!is_intact)
        wait->duration = -1;
}

static void describe_poll(const struct waiter *waiter, struct dump_wait *wait)
{
    wait->is_timed = poll_is_timed(&waiter->call);
    if (call_is_epoll(&waiter->call))
        describe_descriptor(waiter, wait);
}

static void describe_child(const struct waiter *waiter, struct dump_wait *wait)
{
    if (waiter->call.number != SYS_wait4 && waiter->call.number != SYS_waitid)
        return;
    wait->operation = OPERATION_WAIT_CHILD;
    wait->is_timed = false;
}

static void describe_ipc(const struct waiter *waiter, struct dump_wait *wait)
{
    if (waiter->call.number == SYS_mq_timedreceive || waiter->call.number == SYS_mq_timedsend)
        describe_descriptor(waiter, wait);
    else
        ipc_wait_describe(waiter, wait);
}

struct dump_wait saved_wait_describe(const struct waiter *waiter)
{
    static void (*const by_kind[WAIT_KIND_COUNT])(const struct waiter *, struct dump_wait *) = {
        [WAIT_FILE_LOCK] = describe_file_lock, [WAIT_CHILD] = describe_child,
        [WAIT_POLL] = describe_poll,           [WAIT_SLEEP] = describe_sleep,
        [WAIT_SIGNAL] = signal_wait_describe,  [WAIT_SEMAPHORE] = describe_ipc,
        [WAIT_UNKNOWN] = describe_ipc,
    };
    struct dump_wait wait = {.kind = system_call_plain_wait_kind(&waiter->call),
                             .is_timed = true,
                             .has_other_ways_out = true};
    if (waiter->traits->on_descriptor)
        describe_descriptor(waiter, &wait);
    else if (waiter->traits->on_path)
        waiter_describe_path(waiter, &wait);
    else if (by_kind[wait.kind])
        by_kind[wait.kind](waiter, &wait);
    return wait;
}
