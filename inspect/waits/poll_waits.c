/* Waits on many descriptors: epoll, poll and select. */
#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "inspect/waits/waiter.h"
#include "target/live/descriptor.h"

enum { MOST_LISTED = 12, MOST_DESCRIPTORS = 1 << 20 };

/* A thread that watches more is an event loop, which waits for no one in particular. */
enum { MOST_FOR_ONE_PEER = 4 };

bool call_is_epoll(const struct system_call *call)
{
    return text_starts_with(system_call_traits(call->number)->name, "epoll_");
}

bool poll_is_timed(const struct system_call *call)
{
    switch (call->number) {
    case SYS_poll:
        return (int)call->arguments[2] >= 0;
    case SYS_ppoll:
        return call->arguments[2] != 0;
    case SYS_select:
    case SYS_pselect6:
        return call->arguments[4] != 0;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int)call->arguments[3] >= 0;
    default:
        return !call_is_epoll(call) || call->arguments[3] != 0;
    }
}

static void add_watched(struct pollfd **watched, int fd, unsigned events)
{
    if (fd >= 0)
        arrput(*watched, ((struct pollfd){.fd = fd, .events = events & (POLLIN | POLLOUT)}));
}

static bool read_poll(const struct waiter *waiter, struct pollfd **watched)
{
    size_t count = (unsigned)waiter->call.arguments[1];
    if (count > MOST_DESCRIPTORS)
        return false;
    SCOPED(pointer_free) struct pollfd *entries = memory_allocate(count + 1, sizeof *entries);
    if (!waiter_read(waiter, waiter->call.arguments[0], entries, count * sizeof *entries))
        return false;
    for (size_t i = 0; i < count; i++)
        add_watched(watched, entries[i].fd, (unsigned short)entries[i].events);
    return true;
}

static bool read_select(const struct waiter *waiter, struct pollfd **watched)
{
    enum { SETS = 3 };
    static const unsigned set_events[SETS] = {POLLIN, POLLOUT, POLLPRI};
    size_t count = MIN((unsigned)waiter->call.arguments[0], MOST_DESCRIPTORS);
    size_t size = howmany(count, CHAR_BIT);
    SCOPED(pointer_free) unsigned char *bits = memory_allocate(SETS, size + 1);
    for (size_t set = 0; set < SETS; set++) {
        uint64_t address = waiter->call.arguments[1 + set];
        if (address && !waiter_read(waiter, address, bits + set * size, size))
            return false;
    }
    for (size_t fd = 0; fd < count; fd++) {
        unsigned events = 0;
        for (size_t set = 0; set < SETS; set++)
            events |= isset(bits + set * size, fd) ? set_events[set] : 0;
        if (events)
            add_watched(watched, (int)fd, events);
    }
    return true;
}

static bool read_watched(const struct waiter *waiter, struct pollfd **watched)
{
    long number = waiter->call.number;
    if (number == SYS_poll || number == SYS_ppoll)
        return read_poll(waiter, watched);
    if (number == SYS_select || number == SYS_pselect6)
        return read_select(waiter, watched);
    return call_is_epoll(&waiter->call) &&
           descriptor_epoll_list(waiter->tid, (int)waiter->call.arguments[0], watched);
}

static int compare_descriptors(const void *left, const void *right)
{
    return COMPARE(((const struct pollfd *)left)->fd, ((const struct pollfd *)right)->fd);
}

static bool is_open_in_own_process(const struct waiter *waiter, struct file_identity identity,
                                   mode_t permission)
{
    SCOPED(array_free) struct open_file *ends = open_files_find(&waiter->lookups->files, identity);
    array_each(end, ends)
        if (end->pid == waiter->pid && end->mode & permission)
            return true;
    return false;
}

/* Whether a process watches it only to wake itself, as it does a self-pipe. */
static bool is_for_waking(const struct waiter *waiter, const struct polled_descriptor *polled)
{
    static const char *const names[] = {"anon_inode:[eventfd]", "anon_inode:[timerfd]",
                                        "anon_inode:[signalfd]"};
    struct waited_socket socket;
    struct file_facts pipe;
    if (polled->object.type == OBJECT_PIPE)
        return !polled->for_writing && open_file_facts(waiter->tid, polled->fd, &pipe) &&
               is_open_in_own_process(waiter, pipe.identity, S_IWUSR);
    if (polled->object.type == OBJECT_SOCKET)
        return waiter_find_socket(waiter, polled->fd, &socket) && socket.peer.inode &&
               !socket.facts.local && !socket.facts.peer &&
               is_open_in_own_process(waiter, socket.peer, S_IWUSR);
    for (size_t i = 0; polled->object.name && i < COUNT_OF(names); i++)
        if (strcmp(polled->object.name, names[i]) == 0)
            return true;
    return false;
}

/* A poll on one connection, and on nothing else from outside, is a wait for that connection. */
static void describe_sole_peer(const struct waiter *waiter, struct dump_wait *wait)
{
    struct waited_socket socket;
    bool has_local_peer = false; /* checked first, since the rest scans every process */
    array_each(polled, wait->polled)
        has_local_peer |= polled->object.type == OBJECT_SOCKET &&
                          waiter_find_socket(waiter, polled->fd, &socket) &&
                          (socket.peer.inode || socket.facts.is_unaccepted);
    if (!has_local_peer)
        return;
    const struct polled_descriptor *sole = NULL;
    bool reads = false, writes = false, may_be_woken = false;
    array_each(polled, wait->polled) {
        if (is_for_waking(waiter, polled)) {
            may_be_woken = true;
            continue;
        }
        if (sole && sole->fd != polled->fd)
            return;
        sole = polled;
        reads |= polled->for_reading;
        writes |= polled->for_writing;
    }
    if (!(reads || writes) || !waiter_find_socket(waiter, sole->fd, &socket))
        return;
    socket_peer_describe(waiter, &socket,
                         writes         ? NEED_ROOM
                         : may_be_woken ? NEED_DATA_OR_WAKING
                                        : NEED_DATA,
                         wait);
    /* Never a deadlock: any handler ends a poll, and sockets are often passed to other processes.
     */
    wait->has_other_ways_out = wait->holders;
}

void poll_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    SCOPED(array_free) struct pollfd *watched = NULL;
    wait->is_timed = poll_is_timed(&waiter->call);
    if (!read_watched(waiter, &watched))
        return;
    array_sort(watched, compare_descriptors);
    wait->operation = call_is_epoll(&waiter->call) ? OPERATION_EPOLL : OPERATION_POLL;
    wait->count = arrlenu(watched);
    for (size_t i = 0; i < MIN(wait->count, MOST_LISTED); i++) {
        struct polled_descriptor polled = {watched[i].fd, watched[i].events & POLLIN,
                                           watched[i].events & POLLOUT,
                                           waiter_descriptor_object(waiter, watched[i].fd)};
        arrput(wait->polled, polled);
        if (wait->count == 1)
            wait->on = polled.object;
    }
    if (wait->count <= MOST_FOR_ONE_PEER)
        describe_sole_peer(waiter, wait);
}
