#include "sampler/capture/priority_inheritance.h"

#include <signal.h>

static struct scheduling real_time(unsigned priority)
{
    return (struct scheduling){.policy = SCHED_FIFO, .priority = priority};
}

bool priority_inheritance_set(struct priority_inheritance *state, unsigned priority)
{
    if (priority == state->inherited)
        return true;
    if (!state->inherited)
        state->own = scheduling_get();
    if (!scheduling_set(0, priority > state->own.priority ? real_time(priority) : state->own))
        return false;
    state->inherited = priority;
    return true;
}

bool priority_inheritance_allows(struct priority_inheritance *state, unsigned priority)
{
    if (priority <= state->highest_allowed ||
        (state->lowest_refused && priority >= state->lowest_refused))
        return priority <= state->highest_allowed;
    /* A handler that changed the priority meanwhile would have its change undone. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    struct scheduling now = scheduling_get();
    bool is_allowed = scheduling_set(0, real_time(priority));
    scheduling_set(0, now);
    *(is_allowed ? &state->highest_allowed : &state->lowest_refused) = priority;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_allowed;
}
