#include "sampler/capture/perf_event.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "arch/machine.h"
#include "base/duration.h"
#include "base/memory.h"
#include "base/scope.h"
#include "target/live/perf_access.h"

/* Room for the rest of a sample, in a ring that is too small for a whole stack. */
enum { SAMPLE_OVERHEAD = 512 };

struct perf_event {
    int fd;
    size_t ring_size;                     /* 0 for the anchor */
    struct perf_event_mmap_page *control; /* the ring follows it */
    bool is_running, has_kernel_frames;
};

struct perf_event *perf_event_create(pid_t tid, size_t ring_size, struct perf_event_kind kind)
{
    size_t overhead =
        SAMPLE_OVERHEAD + (kind.has_kernel_frames ? PERF_KERNEL_DEPTH * sizeof(uint64_t) : 0);
    /* Time in the kernel is not excluded, though that would need less privilege: it would be
     * blamed on whatever user code came next. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = kind.counts_faults ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = kind.counts_faults ? 1 : PERF_ARMED_DELAY,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER |
                       (kind.has_kernel_frames ? PERF_SAMPLE_CALLCHAIN : 0),
        .exclude_callchain_user = true,
        .sample_max_stack = PERF_KERNEL_DEPTH,
        .disabled = true,
        /* With 0, the kernel spends no interrupt on waking us until the ring is half full. */
        .wakeup_events = ring_size <= PERF_WHOLE_RING,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .sample_regs_user = machine_perf_mask(),
        .sample_stack_user = (uint32_t)MIN(ring_size - overhead, (size_t)PERF_STACK_LIMIT),
    };
    SCOPED(fd_close)
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *control = ring_size ? mmap(NULL, (size_t)getpagesize() + ring_size,
                                     PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                              : NULL;
    if (control == MAP_FAILED) {
        errno = ENOBUFS;
        return NULL;
    }
    struct perf_event *event = NEW(struct perf_event);
    *event = (struct perf_event){.fd = fd_take(&fd),
                                 .ring_size = ring_size,
                                 .control = control,
                                 .has_kernel_frames = kind.has_kernel_frames};
    return event;
}

void perf_event_destroy(struct perf_event *event)
{
    if (event->control)
        munmap(event->control, (size_t)getpagesize() + event->ring_size);
    close(event->fd);
    free(event);
}

/* In these, a clock event that disables itself can deadlock in the timer interrupt and take the
 * whole machine down. Distributions number their fixed builds differently, so all are avoided.
 * See https://github.com/async-profiler/async-profiler/issues/1578 */
bool perf_event_is_dangerous_on(const char *release)
{
    long minor = strncmp(release, "6.", 2) == 0 ? strtol(release + 2, NULL, 10) : 0;
    return minor == 16 || minor == 17;
}

struct perf_event *perf_event_create_anchor(struct error *error)
{
    struct utsname system;
    if (uname(&system) == 0 && perf_event_is_dangerous_on(system.release)) {
        error_format(error, "perf events can hang Linux %s; use a kernel before 6.16 or after 6.17",
                     system.release);
        return NULL;
    }
    struct perf_event *event = perf_event_create(0, 0, (struct perf_event_kind){0});
    if (!event) {
        int code = errno;
        struct perf_access facts = perf_access_read();
        perf_access_explain(&facts, code, error);
    }
    return event;
}

bool perf_event_arm(struct perf_event *event)
{
    /* The timer may have fired a second time before the kernel disabled it. */
    __atomic_store_n(&event->control->data_tail,
                     __atomic_load_n(&event->control->data_head, __ATOMIC_ACQUIRE),
                     __ATOMIC_RELEASE);
    return ioctl(event->fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
}

bool perf_event_run(struct perf_event *event, int64_t interval)
{
    if (ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &(uint64_t){(uint64_t)interval}) != 0)
        return false;
    if (!event->is_running)
        event->is_running = ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
    return event->is_running;
}

int64_t perf_event_count(const struct perf_event *event)
{
    int64_t count;
    return read(event->fd, &count, sizeof count) == sizeof count ? count : 0;
}

int perf_event_fd(const struct perf_event *event)
{
    return event->fd;
}

bool perf_event_has_ended(const struct perf_event *event)
{
    struct pollfd polled = {.fd = event->fd};
    return poll(&polled, 1, 0) == 1 && polled.revents & POLLHUP;
}

size_t perf_event_ring_size(const struct perf_event *event)
{
    return event->ring_size;
}

/* Gives the position after the bytes. */
static uint64_t read_ring(const struct perf_event *event, uint64_t position, void *bytes,
                          size_t size)
{
    const char *ring = (const char *)event->control + getpagesize();
    size_t start = position % event->ring_size, first = MIN(size, event->ring_size - start);
    memcpy(bytes, ring + start, first);
    memcpy((char *)bytes + first, ring, size - first);
    return position + size;
}

/* A count, and then addresses among which are markers of their context. */
static uint64_t read_call_chain(const struct perf_event *event, uint64_t position,
                                struct perf_sample *sample)
{
    uint64_t count, address;
    for (position = read_ring(event, position, &count, sizeof count); count > 0; count--) {
        position = read_ring(event, position, &address, sizeof address);
        if (address < PERF_CONTEXT_MAX && sample->kernel_depth < PERF_KERNEL_DEPTH)
            sample->kernel[sample->kernel_depth++] = address;
    }
    return position;
}

/* A sample is: the time, the CPU in a word of its own, perhaps a call chain, the registers' ABI,
 * their values, the room for the stack, the stack, and how much of the room was filled. */
static void read_sample(const struct perf_event *event, uint64_t position,
                        struct perf_sample *sample, unsigned char *buffer)
{
    struct {
        uint64_t time;
        uint32_t cpu, reserved;
    } head;
    uint64_t abi, values[REGISTER_COUNT], room, filled = 0;
    position = read_ring(event, position, &head, sizeof head);
    *sample = (struct perf_sample){.cpu = (int)head.cpu, .time = (int64_t)head.time};
    if (event->has_kernel_frames)
        position = read_call_chain(event, position, sample);
    position = read_ring(event, position, &abi, sizeof abi);
    if (abi != PERF_SAMPLE_REGS_ABI_64)
        return;
    position = read_ring(event, position, values, sizeof values);
    position = read_ring(event, position, &room, sizeof room);
    if (room)
        read_ring(event, position + room, &filled, sizeof filled);
    filled = MIN(filled, (uint64_t)PERF_STACK_LIMIT);
    read_ring(event, position, buffer, filled);
    struct snapshot *snapshot = &sample->snapshot;
    snapshot->registers = machine_perf_registers(values);
    snapshot->ranges[snapshot->range_count++] =
        (struct snapshot_range){snapshot->registers.values[REGISTER_SP], filled, buffer};
}

bool perf_event_take(struct perf_event *event, struct perf_sample *sample, unsigned char *buffer,
                     int64_t *lost)
{
    uint64_t head = __atomic_load_n(&event->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = event->control->data_tail;
    bool is_found = false;
    for (struct perf_event_header header; tail < head && !is_found; tail += header.size) {
        uint64_t body = read_ring(event, tail, &header, sizeof header), id_and_count[2];
        is_found = header.type == PERF_RECORD_SAMPLE;
        if (is_found) {
            read_sample(event, body, sample, buffer);
        } else if (header.type == PERF_RECORD_LOST && event->is_running) {
            read_ring(event, body, id_and_count, sizeof id_and_count);
            *lost += (int64_t)id_and_count[1];
        }
    }
    __atomic_store_n(&event->control->data_tail, tail, __ATOMIC_RELEASE);
    return is_found;
}
