/* libevent's timers, in our unit of time. */
#pragma once

#include <event2/event.h>

#include "base/duration.h"
#include "base/memory.h"

/* Checks the result of a libevent constructor, which fails only when memory runs out. */
#define ALLOCATED(object)                       \
    ({                                          \
        __typeof__(object) allocated_ = object; \
        if (!allocated_)                        \
            memory_exhausted();                 \
        allocated_;                             \
    })

static inline void timer_set(struct event *timer, int64_t delay)
{
    evtimer_add(timer, (&(struct timeval){delay / SECOND, delay % SECOND / MICROSECOND}));
}
