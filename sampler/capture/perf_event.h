/* Reads a running thread without stopping it: a perf event on its CPU clock, which copies its
 * registers and stack into a ring. An event is used in one of two ways:
 *
 *   armed      it fires once, after the thread's next few microseconds of CPU time
 *   running    it fires at a fixed interval of CPU time, and wakes no one
 *
 * A running event may count page faults instead. */
#pragma once

#include "base/duration.h"
#include "base/error.h"
#include "unwind/snapshot.h"

#include <sys/param.h>
#include <sys/types.h>
#include <unistd.h>

#define PERF_ARMED_DELAY (20 * MICROSECOND)

/* The kernel copies no more than this. */
enum { PERF_STACK_LIMIT = 65528 };

/* Sizes of rings are powers of two. The first is the smallest that holds a whole sample. A smaller
 * one gets less of each stack. */
enum { PERF_WHOLE_RING = 128 << 10 };

/* A ring is made of whole pages, which on AArch64 may be of 16 or 64 KiB. */
#define PERF_SMALLEST_RING ((size_t)MAX(8 << 10, getpagesize()))

enum { PERF_KERNEL_DEPTH = 64 };

struct perf_event;

struct perf_event_kind {
    bool counts_faults; /* instead of CPU time */
    bool has_kernel_frames;
};

/* NULL, with errno, on failure: ENOBUFS if the ring would pass the limit on locked memory. */
struct perf_event *perf_event_create(pid_t tid, size_t ring_size, struct perf_event_kind kind);
void perf_event_destroy(struct perf_event *event);

/* Finds out whether perf events can be used here, by making one on ourselves. Keep it while others
 * come and go: the kernel takes many milliseconds to set up for the first one. */
struct perf_event *perf_event_create_anchor(struct error *error);

/* Whether a kernel with this release string may hang when an armed event fires. */
bool perf_event_is_dangerous_on(const char *release);

bool perf_event_arm(struct perf_event *event);

/* For an event that has never been armed. A later call changes the interval, and starts it anew. */
bool perf_event_run(struct perf_event *event, int64_t interval);

/* All that it has counted while it ran, sampled or not; 0 if that cannot be read. */
int64_t perf_event_count(const struct perf_event *event);

/* Readable when an armed event has fired; hung up when its thread has gone. */
int perf_event_fd(const struct perf_event *event);

/* Whether the kernel has taken it from its thread. */
bool perf_event_has_ended(const struct perf_event *event);

size_t perf_event_ring_size(const struct perf_event *event);

struct perf_sample {
    struct snapshot snapshot; /* no registers if the thread has no 64-bit user state */
    int cpu;
    int64_t time; /* by clock_now() */
    size_t kernel_depth;
    uint64_t kernel[PERF_KERNEL_DEPTH]; /* addresses, leaf first */
};

/* Takes the oldest sample, if there is one. Its stack is copied to `buffer`, of PERF_STACK_LIMIT
 * bytes. Adds to `*lost` the samples that the kernel dropped before it, for want of room. */
bool perf_event_take(struct perf_event *event, struct perf_sample *sample, unsigned char *buffer,
                     int64_t *lost);
