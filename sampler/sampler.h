/* Samples processes on a thread of its own, which does nothing else: the caller may block, print
 * or name stacks meanwhile without delaying a tick.
 *
 * Except where noted, call its functions only while it is stopped; a stop and a start cost well
 * under a tick.
 *
 * There is one sampler in a process at a time. Creating it blocks SIGCHLD in the calling thread,
 * and no other thread may have it unblocked. While the sampler runs, other threads may start
 * children and wait for each by its PID, as naming does: the tick thread waits only for its own
 * tracees. They must not wait for a target or for any child at all, which would take its stops. */
#pragma once

#include "profile/fatal_signal.h"
#include "sampler/capture/reader.h"
#include "sampler/left_out.h"
#include "sampler/sleeper.h"
#include "sampler/stack_counts.h"

struct sampler_options {
    double rate;      /* ticks a second */
    int64_t duration; /* 0 for no limit */
    double budget;    /* a share of one core */
    enum stop_mode stop;
    bool children;
    bool kernel;               /* add kernel frames */
    bool never_stops_sleepers; /* a cut stack is better than stopping a sleeping thread for it */
    bool prefers_perf, spares_init; /* see `struct reader_options` */
    int64_t longest_tick; /* the time that one may stand for while streams do the sampling; or 0 */
    enum profile_event event;          /* page faults need STOP_NEVER */
    bool keeps_order;                  /* of samples and resources, for a caller that takes once */
    pid_t own_child;                   /* a target that the caller started, or 0 */
    const struct debug_search *search; /* for unwind tables in debug files; or NULL */

    /* For a caller that takes window after window. */
    size_t groups;       /* of processes, each with stack counts of its own; 0 stands for 1 */
    bool visits_rarely;  /* visits long sleepers less often: cheaper, and noisier for rare bursts */
    bool has_one_block;  /* see stack_counts_keep_one_block() */
    int64_t longest_run; /* from a start, after which it pauses to bound the counts' size; or 0 */
};

struct sampler_stats {
    int64_t elapsed;
    int64_t ticks, missed_ticks, lost_time, skipped_periods, spared_periods; /* see ticker.h */
    int64_t processes, threads;                                              /* seen so far */
    int64_t unopened_files; /* mapped files that there was no descriptor for */
    bool targets_ended;
    struct left_out_totals left_out;
    struct capture_stats capture;
    const char *perf_refusal; /* why perf events are not used, or NULL; borrowed */
};

struct sampler;

struct sampler *sampler_create(const struct sampler_options *options, struct error *error);
void sampler_destroy(struct sampler *sampler);
DECLARE_OWNED(sampler);

/* Before any process is added: says that a group is a set such as a machine's processes, which come
 * and go, and are mostly idle. Its idle processes are seldom visited, the samples of every group
 * are labelled with their process's name, and the sampler goes on when none is left. With
 * `takes_children`, a process that one of them starts joins it at the next tick. */
void sampler_widen_group(struct sampler *sampler, size_t group, bool takes_children);

/* Fails if the process cannot be sampled; warns if only some of it can. */
bool sampler_add(struct sampler *sampler, pid_t pid, const struct warner *warner,
                 struct error *error);

/* The same for a group other than the first. With `children`, descendants join it too. */
bool sampler_add_to_group(struct sampler *sampler, size_t group, pid_t pid,
                          const struct warner *warner, struct error *error);

/* The processes that are being sampled for a group, as a sorted array that the caller frees. */
pid_t *sampler_group(const struct sampler *sampler, size_t group);

/* Samples it no more. What was counted stays. */
void sampler_remove(struct sampler *sampler, pid_t pid);

/* Frees the processes' descriptors. Call sampler_take() first, which counts the sleepers' time. */
void sampler_remove_all(struct sampler *sampler);

/* Stopping releases every thread. It may be followed by a start; a long time between is lost. */
bool sampler_start(struct sampler *sampler, struct error *error);
void sampler_stop(struct sampler *sampler);

/* A stop that does not wait for threads that have no CPU, or have had no visit. Only processes may
 * be added and removed before the next start. */
void sampler_pause(struct sampler *sampler);

/* Streams go on while it is stopped, and cost their threads a little. Call this before a long stop.
 */
void sampler_end_streams(struct sampler *sampler);

/* Skips the time since the last tick if there is no process to sample. If there is one and the gap
 * is long, counts it as lost time. */
void sampler_skip_gap(struct sampler *sampler);

/* May be polled at any time: readable once the duration is over or the last process has ended. */
int sampler_finished_fd(const struct sampler *sampler);

/* May be called at any time. */
int64_t sampler_threads_seen(const struct sampler *sampler);
int64_t sampler_ticks(const struct sampler *sampler);

struct sampler_stats sampler_stats(const struct sampler *sampler);

/* Replaces what `sleepers` holds, and reuses its arrays. Makes no system call. */
void sampler_list_sleepers(const struct sampler *sampler, struct sleepers *sleepers);

/* All that was counted since the last take. The caller destroys it. Files that only it
 * uses are closed with it. */
struct stack_counts *sampler_take(struct sampler *sampler);

/* The same for all groups: an array, which the caller frees too. */
struct stack_counts **sampler_take_groups(struct sampler *sampler);

struct killed_process {
    struct fatal_signal signal;
    size_t group;
};

/* The processes that a signal is known to have ended since the last call, in order, as an array
 * that the caller frees. Of very many, it has the latest. */
struct killed_process *sampler_take_killed(struct sampler *sampler);

/* If `own_child` died while traced, it has been reaped: this gives its wait status. */
bool sampler_reaped_own_child(const struct sampler *sampler, int *status);
