/* The state by which a picture colours a sample, which is that of the stack that it draws. */
#pragma once

#include "profile/view.h"

struct activity {
    enum thread_state state;
    enum wait_kind wait;
};

/* With VIEW_BLAME it is the holder's. A page fault has none, since it is not a length of time. */
static inline struct activity activity_of(const struct view *view, const struct labels *labels)
{
    if (view->profile->event == EVENT_FAULTS)
        return (struct activity){STATE_UNKNOWN, WAIT_NONE};
    if (view->options.mode != VIEW_BLAME)
        return (struct activity){labels->state, labels->wait};
    const struct profile_blame *blame = &view->profile->blames[labels->blame];
    return (struct activity){blame->state, blame->wait};
}
