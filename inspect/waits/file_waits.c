/* Waits on one descriptor or path: pipes, sockets, terminals and files. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "inspect/waits/waiter.h"
#include "target/live/descriptor.h"
#include "target/live/process.h"

static const char *keep_text(const struct waiter *waiter, const char *text)
{
    return text ? dump_text(waiter->dump, "%s", text) : NULL;
}

struct wait_object waiter_descriptor_object(const struct waiter *waiter, int fd)
{
    struct file_facts file = {0};
    if (open_file_facts(waiter->tid, fd, &file) && S_ISSOCK(file.type)) {
        struct socket_facts socket =
            sockets_find(&waiter->lookups->sockets, waiter->tid, fd, file.identity.inode);
        return (struct wait_object){OBJECT_SOCKET,
                                    socket.is_listening,
                                    .protocol = socket.protocol,
                                    .name = keep_text(waiter, socket.name),
                                    .local = keep_text(waiter, socket.local),
                                    .peer = keep_text(waiter, socket.peer)};
    }
    SCOPED(pointer_free) char *link = descriptor_link(waiter->tid, fd);
    if (!link)
        return (struct wait_object){0};
    return (struct wait_object){S_ISFIFO(file.type) && link[0] != '/' ? OBJECT_PIPE : OBJECT_FILE,
                                .name = keep_text(waiter, link)};
}

void waiter_name_process(const struct waiter *waiter, struct named_processes *list, pid_t pid)
{
    char name[PROC_NAME_SIZE + 1];
    if (list->count < COUNT_OF(list->first))
        list->first[list->count] = (struct named_process){
            pid, keep_text(waiter, process_read_name(pid, name) ? name : NULL)};
    list->count++;
}

static void describe_pipe(const struct waiter *waiter, const struct file_facts *pipe,
                          struct dump_wait *wait)
{
    bool writes = wait->operation == OPERATION_WRITE, is_named = wait->on.type != OBJECT_PIPE;
    SCOPED(array_free)
    struct open_file *ends = open_files_find(&waiter->lookups->files, pipe->identity);
    array_each(end, ends)
        if (end->mode & (writes ? S_IRUSR : S_IWUSR))
            wait_add_process(wait, end->pid);
    wait->is_timed = false;
    struct inherited_pipe inherited = {ends, pipe->owner, .lacks_an_end = !wait->holders};
    struct wait_lookups *lookups = waiter->lookups;
    SCOPED(array_free)
    pid_t *heirs =
        is_named ? NULL : heirs_find(&lookups->heirs, lookups->files.unreadable, inherited);
    array_each(heir, heirs)
        waiter_name_process(waiter, &wait->unreadable, *heir);
    /* If no process had the other end the call would have returned, so one that we cannot see
     * has it. */
    wait->has_other_ways_out = is_named || heirs || !wait->holders;
}

static enum wait_operation socket_operation(const struct waiter *waiter)
{
    long number = waiter->call.number;
    if (number == SYS_accept || number == SYS_accept4)
        return OPERATION_ACCEPT;
    if (number == SYS_connect)
        return OPERATION_CONNECT;
    if (number == SYS_recvmmsg || waiter->traits->transfer == TRANSFER_IN)
        return OPERATION_RECEIVE;
    if (number == SYS_sendmmsg || waiter->traits->transfer == TRANSFER_OUT)
        return OPERATION_SEND;
    return OPERATION_SOCKET_CALL;
}

/* The wait counts as timed: SO_RCVTIMEO and SO_SNDTIMEO cannot be seen from outside. */
static void describe_socket(const struct waiter *waiter, int fd, struct dump_wait *wait)
{
    struct waited_socket socket;
    wait->operation = socket_operation(waiter);
    if (waiter_find_socket(waiter, fd, &socket))
        socket_peer_describe(waiter, &socket,
                             wait->operation == OPERATION_RECEIVE ? NEED_DATA : NEED_ROOM, wait);
}

void descriptor_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    int fd = (int)waiter->call.arguments[0];
    enum transfer transfer = waiter->traits->transfer;
    struct file_facts file;
    wait->on = waiter_descriptor_object(waiter, fd);
    if (!wait->on.type || !open_file_facts(waiter->tid, fd, &file))
        return;
    wait->operation = transfer == TRANSFER_NONE ? OPERATION_CALL
                      : transfer == TRANSFER_IN ? OPERATION_READ
                                                : OPERATION_WRITE;
    /* splice() may be waiting for either of its descriptors. */
    if (S_ISSOCK(file.type) && waiter->call.number != SYS_splice)
        describe_socket(waiter, fd, wait);
    else if (S_ISFIFO(file.type) && transfer != TRANSFER_NONE)
        describe_pipe(waiter, &file, wait);
}

bool waiter_describe_path(const struct waiter *waiter, struct dump_wait *wait)
{
    char path[PATH_MAX];
    uint64_t address = waiter->call.arguments[waiter->traits->path_argument];
    size_t size = remote_read(waiter->remote, address, path, sizeof path);
    if (!memchr(path, '\0', size) || !path[0])
        return false;
    wait->operation = OPERATION_CALL;
    wait->on = (struct wait_object){OBJECT_FILE, .name = keep_text(waiter, path)};
    return true;
}

void path_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    if (!waiter_describe_path(waiter, wait))
        return;
    struct wait_channel channel = wait_channel_read(waiter->tid);
    if (strcmp(channel.name, "wait_for_partner") == 0 || strcmp(channel.name, "fifo_open") == 0) {
        wait->kind = WAIT_PIPE;
        wait->is_timed = false;
        wait->has_other_ways_out = true;
        wait->operation = OPERATION_OPEN_FIFO;
    }
}
