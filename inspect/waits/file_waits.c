/* Waits on one descriptor or path: pipes, sockets, terminals and files. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "inspect/waits/waiter.h"
#include "target/live/proc.h"

static const char *socket_name(struct dump *dump, const struct socket_facts *socket)
{
    if (!socket->protocol)
        return "socket";
    if (socket->peer)
        return dump_text(dump, "%s socket to %s", socket->protocol, socket->peer);
    if (socket->local)
        return dump_text(dump, "%s socket %s %s", socket->protocol,
                         socket->is_listening ? "listening on" : "at", socket->local);
    return dump_text(dump, "%s socket", socket->protocol);
}

const char *descriptor_name(const struct waiter *waiter, int fd)
{
    struct file_facts file;
    if (open_file_facts(waiter->tid, fd, &file) && S_ISSOCK(file.type)) {
        struct socket_facts socket =
            sockets_find(waiter->sockets, waiter->tid, fd, file.identity.inode);
        return socket_name(waiter->dump, &socket);
    }
    SCOPED(pointer_free)
    char *link = proc_read_link(AT_FDCWD, proc_path("/proc/%d/fd/%d", waiter->tid, fd).text);
    return link ? dump_text(waiter->dump, "%s", link) : NULL;
}

/* A descriptor's link in /proc has the permissions that it was opened for. */
static bool is_open_for(const struct open_file *file, mode_t permission)
{
    struct stat link;
    return lstat(proc_path("/proc/%d/fd/%d", file->tid, file->fd).text, &link) == 0 &&
           (link.st_mode & permission);
}

static void describe_pipe(const struct waiter *waiter, const struct file_facts *pipe,
                          struct dump_wait *wait)
{
    bool writes = waiter->traits->transfer == TRANSFER_OUT, is_named = wait->on[0] == '/';
    SCOPED(array_free) struct open_file *ends = open_files_find(waiter->files, pipe->identity);
    array_each(end, ends)
        if (is_open_for(end, writes ? S_IRUSR : S_IWUSR))
            wait_add_process(wait, end->pid);
    wait->is_timed = false;
    /* With no other end the call would have returned, so someone unseen has it. */
    wait->has_other_ways_out = is_named || waiter->files->is_partial || !wait->holders;
    if (!is_named && waiter->files->is_partial)
        arrput(wait->details, "a process that may not be inspected could have the other end too");
    if (is_named)
        wait->phrase = dump_text(waiter->dump, "to %s FIFO %s",
                                 writes ? "write to the full" : "read from the empty", wait->on);
    else
        wait->phrase = writes ? "to write to a full pipe" : "to read from an empty pipe";
}

static const char *socket_verb(const struct waiter *waiter)
{
    long number = waiter->call.number;
    if (number == SYS_accept || number == SYS_accept4)
        return "for a connection to";
    if (number == SYS_connect)
        return "to connect";
    if (number == SYS_recvmmsg || waiter->traits->transfer == TRANSFER_IN)
        return "to receive on";
    if (number == SYS_sendmmsg || waiter->traits->transfer == TRANSFER_OUT)
        return "to send on";
    return dump_text(waiter->dump, "in %s on", waiter->traits->name);
}

/* It stays timed: SO_RCVTIMEO and SO_SNDTIMEO cannot be seen from outside. */
static void describe_socket(const struct waiter *waiter, const struct file_facts *file,
                            struct dump_wait *wait)
{
    struct socket_facts socket = sockets_find(waiter->sockets, waiter->tid,
                                              (int)waiter->call.arguments[0], file->identity.inode);
    wait->phrase = dump_text(waiter->dump, "%s a %s", socket_verb(waiter), wait->on);
    if (socket.peer || socket.local)
        wait->on = dump_text(waiter->dump, "%s", socket.peer ?: socket.local);
    if (!socket.peer_inode)
        return;
    struct file_identity peer = {file->identity.device, socket.peer_inode};
    SCOPED(array_free) struct open_file *ends = open_files_find(waiter->files, peer);
    array_each(end, ends)
        wait_add_process(wait, end->pid);
    wait->has_other_ways_out = waiter->files->is_partial;
}

void descriptor_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    int fd = (int)waiter->call.arguments[0];
    enum transfer transfer = waiter->traits->transfer;
    struct file_facts file;
    wait->on = descriptor_name(waiter, fd);
    if (!wait->on || !open_file_facts(waiter->tid, fd, &file))
        return;
    /* splice() may be waiting for either of its descriptors. */
    if (S_ISSOCK(file.type) && waiter->call.number != SYS_splice)
        describe_socket(waiter, &file, wait);
    else if (transfer == TRANSFER_NONE)
        wait->phrase = dump_text(waiter->dump, "in %s on %s", waiter->traits->name, wait->on);
    else if (S_ISFIFO(file.type))
        describe_pipe(waiter, &file, wait);
    else
        wait->phrase = dump_text(waiter->dump, "to %s %s%s",
                                 transfer == TRANSFER_IN ? "read from" : "write to",
                                 wait->kind == WAIT_TERMINAL ? "terminal " : "", wait->on);
}

void path_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    char path[PATH_MAX];
    uint64_t address = waiter->call.arguments[waiter->traits->path_argument];
    size_t size = remote_read(waiter->remote, address, path, sizeof path);
    if (!memchr(path, '\0', size) || !path[0])
        return;
    wait->on = dump_text(waiter->dump, "%s", path);
    struct wait_channel channel = wait_channel_read(waiter->tid);
    if (strcmp(channel.name, "wait_for_partner") == 0 || strcmp(channel.name, "fifo_open") == 0) {
        wait->kind = WAIT_PIPE;
        wait->is_timed = false;
        wait->has_other_ways_out = true;
        wait->phrase =
            dump_text(waiter->dump, "for the other end of FIFO %s to be opened", wait->on);
    } else {
        wait->phrase = dump_text(waiter->dump, "in %s on %s", waiter->traits->name, wait->on);
    }
}
