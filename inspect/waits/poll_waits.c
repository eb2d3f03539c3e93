/* Waits on many descriptors: epoll, poll and select. */
#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "inspect/waits/waiter.h"
#include "target/live/descriptor.h"

enum { MOST_LISTED = 12, MOST_DESCRIPTORS = 1 << 20 };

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
}
