/* Assigns all of one thread's time to its stacks, each period exactly once.
 *
 * A thread that is visited at every tick simply adds that tick to the stack that was read. To save
 * CPU, a long sleeper is visited at each tick only with probability 1/k, where k is its stride:
 *
 *   - If it has not run since the last visit, its old stack gets all the time since then.
 *   - If it has run, the new stack gets k ticks, since any one tick of that work had a chance of
 *     1/k to be seen. The old stack gets what remains of the time since the last visit.
 *   - If fewer than k ticks have passed, the thread has now been given too much. The excess is
 *     subtracted from its next sleep.
 *
 * So on average short bursts of work get their true share, and the total equals the elapsed time.
 */
#pragma once

#include "sampler/capture/reader.h"
#include "sampler/lock_blame.h"
#include "sampler/stack_counts.h"

/* A tick stands for several periods when it is late, or when the budget lowers the rate. */
struct weight {
    int64_t ticks, periods;
};

/* The sampled time of a group of processes, and where their stacks are counted. */
struct group_clock {
    struct stack_counts *counts;
    struct weight elapsed; /* all ticks so far, this one included */
    struct weight tick;    /* this one */
    int64_t lost;          /* periods of the run that no tick has stood for */
    uint64_t random;
    int64_t awake_stride; /* the longest stride of a thread that woke lately; 0 means 1 */
    bool is_wide;         /* see sampler_widen_group() */
    bool names_processes; /* in its labels */
    bool takes_children;
};

static inline int64_t group_clock_now(const struct group_clock *clock)
{
    return clock->elapsed.periods * clock->counts->profile->period;
}

struct sample_weights {
    pid_t pid, tid;
    char name[LANGUAGE_LONGEST_THREAD_NAME];
    char process[PROC_NAME_SIZE]; /* empty unless some group is wide */
    uint32_t stack;               /* the last one read, as an id in the clock's counts */
    enum walk_end walk_end;
    enum wait_kind wait;      /* what it waited for when it was last seen blocked */
    uint64_t futex;           /* the address that it waited on, if that may be a lock's; else 0 */
    struct lock_blame *locks; /* its process's, which counts such waits; borrowed */

    struct weight assigned;             /* the part of `elapsed` that is counted or pending */
    struct weight seen_asleep;          /* see sample_weights_note_asleep() */
    struct weight pending[STATE_COUNT]; /* for a stack that is still being read */
    int64_t counted;                    /* the period up to which its samples reach, end to end */
    int64_t stride;     /* the k with which the next visit was drawn; 0 before the first */
    int64_t idle_since; /* a tick */
    bool has_woken;
};

/* For a thread that was found at this tick. Its first visit, whenever that is, stands for all its
 * time until then. */
struct sample_weights sample_weights_open(const struct group_clock *clock, pid_t pid, pid_t tid);

static inline bool sample_weights_is_new(const struct sample_weights *weights)
{
    return weights->stride == 0;
}

/* Notes that the first visit is put off because the thread is asleep now. The time so far then
 * counts as waiting whatever that visit finds, or it would have two chances to count as running. */
void sample_weights_note_asleep(struct sample_weights *weights, const struct group_clock *clock);

/* Those of its last stack, with no block. */
struct labels sample_weights_labels(const struct sample_weights *weights,
                                    const struct group_clock *clock, enum thread_state state);

/* Assigns time according to what a look found. `before` is a copy from before the look. */
void sample_weights_visited(struct sample_weights *weights, const struct sample_weights *before,
                            struct group_clock *clock, struct look look);

/* Says that the look which asked for the pending stack found the thread with no CPU. */
void sample_weights_note_queued(struct sample_weights *weights);

/* Counts the time that is pending for `state` under the last stack. STATE_RUNNING takes in queued
 * time. */
void sample_weights_flush(struct sample_weights *weights, struct group_clock *clock,
                          enum thread_state state);

/* Counts a sleeping thread's time up to `until` under its last stack, with no visit. */
void sample_weights_catch_up(struct sample_weights *weights, struct group_clock *clock,
                             struct weight until);

/* Draws the tick of the next visit. */
int64_t sample_weights_plan_visit(struct sample_weights *weights, struct group_clock *clock,
                                  int64_t longest_stride);

/* Cancels that draw: the next tick will visit. */
void sample_weights_expect_visit(struct sample_weights *weights, struct group_clock *clock);
