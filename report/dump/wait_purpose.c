#include "report/dump/wait_purpose.h"

#include "base/array.h"

/* The socket that it reads from, or NULL. A listening one comes first. */
static const struct wait_object *socket_read_by(const struct dump_wait *wait)
{
    if (wait->operation == OPERATION_RECEIVE)
        return &wait->on;
    const struct wait_object *socket = NULL;
    array_each(polled, wait->polled)
        if (polled->object.type == OBJECT_SOCKET && polled->for_reading &&
            (!socket || polled->object.is_listening))
            socket = &polled->object;
    return socket;
}

enum wait_purpose wait_purpose_of(const struct dump_wait *wait)
{
    const struct wait_object *socket = socket_read_by(wait);
    switch (wait->kind) {
    case WAIT_MUTEX:
    case WAIT_RWLOCK:
    case WAIT_STDIO_LOCK:
    case WAIT_FILE_LOCK:
    case WAIT_GIL:
        return PURPOSE_LOCK;
    case WAIT_DISK:
        return wait->operation == OPERATION_VFORK ? PURPOSE_OTHER : PURPOSE_LOCK;
    case WAIT_FUTEX:
        return wait->is_lock || wait->operation == OPERATION_ONCE ? PURPOSE_LOCK : PURPOSE_EVENT;
    case WAIT_CONDITION:
    case WAIT_SEMAPHORE:
        return PURPOSE_EVENT;
    case WAIT_PIPE:
    case WAIT_TERMINAL:
        return wait->operation == OPERATION_READ ? PURPOSE_INPUT : PURPOSE_OTHER;
    default:
        if (wait->operation == OPERATION_ACCEPT || (socket && socket->is_listening))
            return PURPOSE_CONNECTION;
        if (socket)
            return PURPOSE_INPUT;
        return wait->kind == WAIT_POLL || wait->operation == OPERATION_DEQUEUE ? PURPOSE_EVENT
                                                                               : PURPOSE_OTHER;
    }
}

/* A server's sockets lead to different ports, or else are Unix ones that bear its own address. */
static const char *server_of(const struct dump_thread *thread)
{
    const struct wait_object *socket = socket_read_by(&thread->wait);
    return socket && !(socket->protocol == SOCKET_UNIX && socket->local) ? socket->peer : NULL;
}

enum wait_purpose wait_purpose_of_group(thread_list group)
{
    enum wait_purpose purpose = wait_purpose_of(&group[0]->wait);
    const char *server = server_of(group[0]);
    if (purpose != PURPOSE_INPUT || !server || arrlenu(group) == 1)
        return purpose;
    array_each(thread, group)
        if (strcmp(server_of(*thread) ?: "", server) != 0)
            return purpose;
    return PURPOSE_REPLY;
}
