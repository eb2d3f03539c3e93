/* What one sampled thread waits for, and since when. A zeroed one is of a thread not yet read. */
#pragma once

#include "sampler/sample_weights.h"
#include "sampler/sleeper.h"

struct thread_wait {
    uint64_t last_arguments; /* hashed, of the last call that it was blocked in */
    enum wait_kind last_kind;
    bool has_stale_state; /* its wait was classed by a `stat` that may be older than the wait */
    bool is_asleep;
    struct sleeper sleeper; /* while it is asleep */
    uint32_t missed_stack;  /* at which its futex was lately found to be no held lock */
    uint64_t misses;        /* visits since the first of those */
};

/* For a reading of the thread while it was blocked. Sets what it waits for in `weights`. */
void thread_wait_note(struct thread_wait *wait, struct thread_capture *capture,
                      const struct reading *reading, struct sample_weights *weights,
                      const struct group_clock *clock);

/* For a look that found it still blocked. Once the wait has lasted, this checks for D state. */
void thread_wait_confirm(struct thread_wait *wait, struct thread_capture *capture,
                         struct sample_weights *weights, const struct group_clock *clock);

/* For any look that found it blocked: has the lock that it waits for followed, if there is one. */
void thread_wait_follow_lock(struct thread_wait *wait, const struct sample_weights *weights);
