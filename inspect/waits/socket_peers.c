/* Who has the other end of a socket on this machine. */
#include <sys/stat.h>

#include "inspect/waits/waiter.h"

/* If more share an end, most have only inherited it, and none is worth following. */
enum { MOST_FOLLOWED = 8 };

static bool are_all_dumped(const struct waiter *waiter, const struct dump_holder *holders)
{
    array_each(holder, holders)
        if (!dump_find_process(waiter->dump, holder->pid))
            return false;
    return true;
}

bool waiter_find_socket(const struct waiter *waiter, int fd, struct waited_socket *socket)
{
    struct file_facts file;
    if (!open_file_facts(waiter->tid, fd, &file) || !S_ISSOCK(file.type))
        return false;
    socket->facts = sockets_find(&waiter->lookups->sockets, waiter->tid, fd, file.identity.inode);
    socket->peer = (struct file_identity){file.identity.device, socket->facts.peer_inode};
    return true;
}

void socket_peer_describe(const struct waiter *waiter, const struct waited_socket *socket,
                          enum socket_need need, struct dump_wait *wait)
{
    wait->is_unaccepted = socket->facts.is_unaccepted;
    wait->is_server |= socket->facts.is_accepted;
    if (!socket->peer.inode)
        return;
    struct open_files *files = &waiter->lookups->files;
    SCOPED(array_free) struct open_file *ends = open_files_find(files, socket->peer);
    array_each(end, ends)
        wait_add_process(wait, end->pid);
    wait->has_unseen_peer = !ends && files->unreadable;
    /* A server that waits for a request is idle, and its clients are not the cause of anything.
     * But if the client is in the dump, they may be waiting for each other. */
    bool is_idle = socket->facts.is_accepted && need != NEED_ROOM &&
                   (need == NEED_DATA_OR_WAKING || !are_all_dumped(waiter, wait->holders));
    if (!is_idle && arrlenu(wait->holders) <= MOST_FOLLOWED)
        return;
    array_each(holder, wait->holders)
        waiter_name_process(waiter, &wait->peers, holder->pid);
    arrfree(wait->holders);
}
