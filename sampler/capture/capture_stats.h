/* What reading threads has cost them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PAUSE_BUCKETS_PER_DOUBLING = 16, PAUSE_BUCKETS = 40 * PAUSE_BUCKETS_PER_DOUBLING };

struct capture_stats {
    int64_t reused, blocked, stopped, by_perf; /* stacks, by how they were got */
    int64_t streamed;                          /* those of `by_perf` that came from streams */
    int64_t lost;               /* dropped by the kernel, from streams whose rings were full */
    int64_t unmapped_rings;     /* events that the limit on locked memory refused */
    bool lacked_stream;         /* some thread, for that limit */
    bool lacked_queued;         /* the kernel does not count that time */
    bool lacked_kernel_frames;  /* of running threads, though they were asked for */
    int64_t cut_by_small_rings; /* stacks */

    int64_t language_stacks;
    int64_t partial_language_stacks; /* of those, the ones that changed while they were read */
    int unread_runtime; /* the first process whose runtime is not one that we know, or 0 */
    char runtime_problem[128];
    bool lacked_language; /* in samples of page faults */

    int64_t stops;
    int64_t restarted_calls; /* would have failed with EINTR */
    int64_t failed_calls;    /* did so, where calls cannot be restarted */
    int64_t spared;          /* samples given up so that none would */
    int64_t cut_transfers;   /* returned early from a stop, with part of their bytes */
    int64_t refused;         /* threads that could not be read: traced by another, or forbidden */
    int64_t outranked;       /* real-time threads that were not stopped, as we may not match them */
    int stuck_in_execve;     /* the last process that could not be seized in time, or 0 */
    char unparsed_file[256]; /* see unwinder_failed_module(); or empty */

    int64_t longest_pause;
    int64_t pauses[PAUSE_BUCKETS]; /* on a log scale, so that memory is the same for any run */
};

void capture_stats_add_pause(struct capture_stats *stats, int64_t pause);

/* The pause that `share` of them do not exceed, to within 3%; 0 if there were none. */
int64_t capture_stats_pause(const struct capture_stats *stats, double share);
