/* Gives each moment of one thread's life to a stack, exactly once.
 *
 * A thread that has slept for long is visited only one tick in k, at random. If it has not run, its
 * stack gets exactly the time since the last visit. If it has, what the visit finds stands for k
 * ticks, since it had one chance in k of being seen; the old stack gets the rest, and any excess
 * is taken from its next sleep. So rare bursts get their true share, and totals stay whole. */
#pragma once

#include "sampler/capture/reader.h"
#include "sampler/stack_counts.h"

struct weight {
    int64_t ticks, periods;
};

/* The run as accounts see it. */
struct group_clock {
    struct stack_counts *counts;
    struct weight elapsed; /* all ticks so far, this one included */
    struct weight tick;
    uint64_t random;
    int64_t awake_stride; /* the longest for a thread that woke lately; 0 is 1 */
};

static inline int64_t group_clock_now(const struct group_clock *clock)
{
    return clock->elapsed.periods * clock->counts->profile->period;
}

struct sample_weights {
    pid_t pid, tid;
    char name[PROC_NAME_SIZE];
    uint32_t stack; /* the last one read, in the tally */
    enum walk_end walk_end;
    enum wait_kind wait; /* what it waited for when it was last seen blocked */

    struct weight assigned; /* how much of the clock has been paid or is owed */
    struct weight
        seen_asleep; /* the clock before the tick that saw it asleep, ahead of any visit */
    struct weight pending_running, pending_waiting;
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

/* Notes that its first visit is put off because it is asleep now. The time so far then counts as
 * waiting whatever that visit finds, or it would have had two chances of counting as running. */
void sample_weights_note_asleep(struct sample_weights *weights, const struct group_clock *clock);

/* Books a look. `before` is the account as it was before the look. */
void sample_weights_visited(struct sample_weights *weights, const struct sample_weights *before,
                            struct group_clock *clock, struct look look);

/* Pays what is owed to the last stack. */
void sample_weights_flush(struct sample_weights *weights, struct group_clock *clock,
                          enum thread_state state);

/* Pays a sleeping thread up to `clock`, with no visit. */
void sample_weights_catch_up(struct sample_weights *weights, struct group_clock *clock,
                             struct weight until);

/* Draws the tick of the next visit. */
int64_t sample_weights_plan_visit(struct sample_weights *weights, struct group_clock *clock,
                                  int64_t longest_stride);

/* Cancels that draw: the next tick will visit. */
void sample_weights_expect_visit(struct sample_weights *weights, struct group_clock *clock);
