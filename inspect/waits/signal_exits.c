/* Waits that a signal's handler may end. Locks of the C library ignore handlers, but a wait for a
 * pipe, a file lock or a child fails with EINTR, and a handler may write to a pipe. */
#include <signal.h>

#include "inspect/waits/waiter.h"
#include "target/live/signals.h"

static bool is_self_pipe(const struct waiter *waiter, const struct dump_wait *wait)
{
    array_each(holder, wait->holders)
        if (holder->pid == waiter->pid)
            return wait->operation == OPERATION_READ;
    return false;
}

static bool is_catch_all(uint64_t handled)
{
    return handled & signals_set_of(SIGVTALRM) && handled & signals_set_of(SIGXCPU);
}

void signal_exit_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    if (!wait->holders || wait->is_timed || wait->operation == OPERATION_VFORK)
        return;
    /* Any signal can end any wait from outside. Only those count that need no one's help, or that
     * the program is evidently waiting for. */
    uint64_t handled = signals_handled(waiter->pid);
    /* bash and sort catch every fatal signal, only to clean up. But bash times `read` by SIGALRM.
     */
    bool may_use_alarm = !is_catch_all(handled) || wait->operation == OPERATION_READ;
    uint64_t timers =
        signals_of_timers(waiter->pid) | (may_use_alarm ? signals_set_of(SIGALRM) : 0);
    wait->ending_signals = handled & timers;
    if (!wait->ending_signals && is_self_pipe(waiter, wait))
        wait->ending_signals = handled;
}
