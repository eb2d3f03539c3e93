#include "sampler/capture/perf_event.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "arch/machine.h"
#include "base/duration.h"
#include "base/memory.h"
#include "base/scope.h"

#define FIRES_AFTER (20 * MICROSECOND)

/* The smallest power of two that holds a whole sample. */
enum { RING_SIZE = 128 << 10 };

struct perf_event {
    int fd;
    uint32_t cpu;                         /* of the last sample */
    struct perf_event_mmap_page *control; /* the ring follows it */
};

static size_t mapping_size(void)
{
    return (size_t)getpagesize() + RING_SIZE;
}

struct perf_event *perf_event_create(pid_t tid)
{
    /* Time in the kernel is not excluded, though that would need less privilege: it would be
     * blamed on whatever user code came next. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = FIRES_AFTER,
        .sample_type = PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .disabled = true,
        .wakeup_events = 1,
        .sample_regs_user = machine_perf_mask(),
        .sample_stack_user = PERF_STACK_LIMIT,
    };
    SCOPED(fd_close)
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *control = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        return NULL;
    struct perf_event *event = NEW(struct perf_event);
    *event = (struct perf_event){.fd = fd_take(&fd), .control = control};
    return event;
}

void perf_event_destroy(struct perf_event *event)
{
    munmap(event->control, mapping_size());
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
    struct perf_event *event = perf_event_create(0);
    if (!event)
        error_format(error,
                     "perf events are not allowed here (%s); run as root, or run 'sudo sysctl "
                     "kernel.perf_event_paranoid=1', or give the container '--cap-add PERFMON'",
                     strerror(errno));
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

int perf_event_fd(const struct perf_event *event)
{
    return event->fd;
}

int perf_event_cpu(const struct perf_event *event)
{
    return (int)event->cpu;
}

/* Gives the position after the bytes. */
static uint64_t read_ring(const struct perf_event *event, uint64_t position, void *bytes,
                          size_t size)
{
    const char *ring = (const char *)event->control + getpagesize();
    size_t start = position % RING_SIZE, first = MIN(size, RING_SIZE - start);
    memcpy(bytes, ring + start, first);
    memcpy((char *)bytes + first, ring, size - first);
    return position + size;
}

/* A sample is: the CPU in a word of its own, the registers' ABI, their values, the room for the
 * stack, the stack, and how much of the room was filled. */
static void read_sample(struct perf_event *event, uint64_t position, struct snapshot *snapshot,
                        unsigned char *buffer)
{
    uint64_t abi, values[REGISTER_COUNT], room, filled = 0;
    *snapshot = (struct snapshot){0};
    read_ring(event, position, &event->cpu, sizeof event->cpu);
    position = read_ring(event, position + sizeof(uint64_t), &abi, sizeof abi);
    if (abi != PERF_SAMPLE_REGS_ABI_64)
        return;
    position = read_ring(event, position, values, sizeof values);
    position = read_ring(event, position, &room, sizeof room);
    if (room)
        read_ring(event, position + room, &filled, sizeof filled);
    filled = MIN(filled, (uint64_t)PERF_STACK_LIMIT);
    read_ring(event, position, buffer, filled);
    snapshot->registers = machine_perf_registers(values);
    snapshot->ranges[snapshot->range_count++] =
        (struct snapshot_range){snapshot->registers.values[REGISTER_SP], filled, buffer};
}

bool perf_event_take(struct perf_event *event, struct snapshot *snapshot, unsigned char *buffer)
{
    uint64_t head = __atomic_load_n(&event->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = event->control->data_tail;
    bool fired = false;
    for (struct perf_event_header header; tail < head && !fired; tail += header.size) {
        uint64_t body = read_ring(event, tail, &header, sizeof header);
        fired = header.type == PERF_RECORD_SAMPLE;
        if (fired)
            read_sample(event, body, snapshot, buffer);
    }
    __atomic_store_n(&event->control->data_tail, head, __ATOMIC_RELEASE);
    return fired;
}
