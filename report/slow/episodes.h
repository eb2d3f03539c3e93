/* Finds the stretches in which a thread left its usual work for something else, and then came back.
 *
 * A thread's stretch in one function is an episode if it lasts 200 ms or more, is not idle, and the
 * function has under a third of the thread's life. The thread must do the same before and after it,
 * or else it is a phase of the program. A wait for a lock counts as what the holder was doing. */
#pragma once

#include "report/slow/own_stacks.h"

struct episode {
    int64_t start, end;        /* from the profile's start */
    struct own_stack path;     /* its innermost function is the episode's */
    size_t threads;            /* that it took up at once */
    double times[STATE_COUNT]; /* of that function's own thread */
    double on_socket;          /* of its waiting time */
};

/* An array in order of time, which the caller frees. Empty if the profile has no timeline. */
struct episode *episodes_find(struct own_stacks *stacks);

/* Its functions, and what its threads did. The caller frees both. */
char *episode_where(const struct profile *profile, const struct episode *episode);
char *episode_remark(const struct profile *profile, const struct episode *episode);
