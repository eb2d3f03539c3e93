#include "daemon/incidents/idle_holder.h"

#include <string.h>

#include "base/array.h"

enum { MOST_NESTED_LOCKS = 8 };

static bool awaits_clients(const struct dump_wait *wait)
{
    array_each(polled, wait->polled)
        if (polled->object.is_listening)
            return true;
    return wait->operation == OPERATION_ACCEPT || wait->operation == OPERATION_EPOLL;
}

/* Waits that may be for new work, but may also be for a reply. A wait on a connected socket is
 * mostly for a reply, so it is left out. */
static bool may_await_work(const struct dump_wait *wait)
{
    const struct wait_object *on = &wait->on;
    switch (wait->kind) {
    case WAIT_CONDITION:
    case WAIT_SEMAPHORE:
        return true;
    case WAIT_PIPE:
        return wait->operation == OPERATION_READ;
    case WAIT_SOCKET:
        return wait->operation == OPERATION_RECEIVE && on->local && !on->peer &&
               on->protocol == SOCKET_UDP;
    default:
        return wait->kind != WAIT_DISK && wait->operation == OPERATION_DEQUEUE;
    }
}

/* The first function outside the library that made the system call; NULL if there is none. */
static const char *caller_of_library(const struct dump_thread *thread)
{
    const char *library = NULL;
    array_each(frame, thread->frames) {
        if (frame->kind == CODE_KERNEL || frame->is_inlined)
            continue;
        if (library && strcmp(frame->module, library) != 0)
            return frame->function;
        library = frame->module;
    }
    return NULL;
}

/* Whether the holder is inside the function in which the waiter wants the lock. */
static bool are_peers(const struct dump_thread *waiter, const struct dump_thread *holder)
{
    const char *function = caller_of_library(waiter);
    array_each(frame, holder->frames)
        if (function && strcmp(frame->function, function) == 0)
            return true;
    return false;
}

/* A file lock's holder is a process, in which a thread that waits for clients may be unrelated. */
static const struct dump_thread *find_in_process(const struct dump_process *process,
                                                 const struct dump_thread *waiter)
{
    array_each(thread, process->threads) {
        bool is_peer = are_peers(waiter, thread);
        if (awaits_clients(&thread->wait) ? is_peer || arrlenu(process->threads) == 1
                                          : is_peer && may_await_work(&thread->wait))
            return thread;
    }
    return NULL;
}

const struct dump_thread *idle_holder_find(const struct dump *dump,
                                           const struct dump_thread *waiter)
{
    for (int i = 0; i < MOST_NESTED_LOCKS && waiter->wait.holders; i++) {
        const struct dump_holder *named = waiter->wait.holders;
        if (waiter->wait.kind == WAIT_FILE_LOCK) {
            const struct dump_process *process = dump_find_process(dump, named->pid);
            return process ? find_in_process(process, waiter) : NULL;
        }
        const struct dump_thread *holder =
            named->tid ? dump_find_thread(dump, named->tid, NULL) : NULL;
        if (!holder || waiter->wait.kind == WAIT_JOIN)
            return NULL;
        if (awaits_clients(&holder->wait) ||
            (may_await_work(&holder->wait) && are_peers(waiter, holder)))
            return holder;
        waiter = holder;
    }
    return NULL;
}
