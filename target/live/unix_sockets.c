#include "target/live/unix_sockets.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/scope.h"
#include "target/live/proc.h"

struct opening {
    int namespace_fd, socket_fd;
};

static void *open_in_namespace(void *context)
{
    struct opening *opening = context;
    struct stat ours, theirs;
    bool is_ours = stat("/proc/self/ns/net", &ours) == 0 &&
                   fstat(opening->namespace_fd, &theirs) == 0 && ours.st_ino == theirs.st_ino;
    if (is_ours || setns(opening->namespace_fd, CLONE_NEWNET) == 0)
        opening->socket_fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return NULL;
}

/* A socket stays in the namespace where it was made, so only a temporary thread has to enter it. */
static int open_diagnostics(pid_t tid)
{
    SCOPED(fd_close)
    int namespace_fd = open(proc_path("/proc/%d/ns/net", tid).text, O_RDONLY | O_CLOEXEC);
    struct opening opening = {namespace_fd, -1};
    pthread_t thread;
    if (namespace_fd >= 0 && pthread_create(&thread, NULL, open_in_namespace, &opening) == 0)
        pthread_join(thread, NULL);
    return opening.socket_fd;
}

static int compare_inodes(const void *left, const void *right)
{
    return COMPARE(((const struct unix_socket *)left)->inode,
                   ((const struct unix_socket *)right)->inode);
}

static void add_socket(struct unix_socket **entries, struct nlmsghdr *header)
{
    struct unix_diag_msg *message = NLMSG_DATA(header);
    struct unix_socket entry = {.inode = message->udiag_ino,
                                .is_listening = message->udiag_state == TCP_LISTEN,
                                .is_stream = message->udiag_type != SOCK_DGRAM};
    long left = (long)NLMSG_PAYLOAD(header, sizeof *message);
    for (struct rtattr *field = (void *)(message + 1); RTA_OK(field, left);
         field = RTA_NEXT(field, left)) {
        size_t size = RTA_PAYLOAD(field);
        if (field->rta_type == UNIX_DIAG_PEER)
            entry.peer_inode = *(uint32_t *)RTA_DATA(field);
        if (field->rta_type == UNIX_DIAG_NAME && size > 0 && size < sizeof entry.name) {
            memcpy(entry.name, RTA_DATA(field), size);
            if (!entry.name[0])
                entry.name[0] = '@';
        }
    }
    arrput(*entries, entry);
}

static void mark_queued(struct unix_socket **entries, struct nlmsghdr *header)
{
    struct unix_diag_msg *listener = NLMSG_DATA(header);
    long left = (long)NLMSG_PAYLOAD(header, sizeof *listener);
    for (struct rtattr *field = (void *)(listener + 1); RTA_OK(field, left);
         field = RTA_NEXT(field, left)) {
        const uint32_t *clients = RTA_DATA(field);
        size_t count =
            field->rta_type == UNIX_DIAG_ICONS ? RTA_PAYLOAD(field) / sizeof *clients : 0;
        for (size_t i = 0; i < count; i++) {
            struct unix_socket wanted = {.inode = clients[i]};
            struct unix_socket *client = array_find(*entries, &wanted, compare_inodes);
            if (client && !client->peer_inode)
                client->listener_inode = listener->udiag_ino;
        }
    }
}

static void ask(int fd, uint32_t states, uint32_t fields, struct unix_socket **entries,
                void (*take)(struct unix_socket **entries, struct nlmsghdr *header))
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        {.sdiag_family = AF_UNIX, .udiag_states = states, .udiag_show = fields},
    };
    if (send(fd, &request, sizeof request, 0) < 0)
        return;
    _Alignas(struct nlmsghdr) char reply[32768];
    for (ssize_t left; (left = TEMP_FAILURE_RETRY(recv(fd, reply, sizeof reply, 0))) > 0;)
        for (struct nlmsghdr *header = (void *)reply; NLMSG_OK(header, left);
             header = NLMSG_NEXT(header, left)) {
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return;
            take(entries, header);
        }
}

/* Queues are asked for apart, since one that is too long for a reply ends the listing. */
struct unix_socket *unix_sockets_list(pid_t tid)
{
    SCOPED(fd_close) int fd = open_diagnostics(tid);
    struct unix_socket *entries = NULL;
    if (fd < 0)
        return NULL;
    ask(fd, UINT32_MAX, UDIAG_SHOW_NAME | UDIAG_SHOW_PEER, &entries, add_socket);
    array_sort(entries, compare_inodes);
    ask(fd, 1 << TCP_LISTEN, UDIAG_SHOW_ICONS, &entries, mark_queued);
    return entries;
}
