/* Exponential back-off. The pause starts at 250 ms and doubles with each attempt. It halves again
 * for every five minutes without one. */
#pragma once

#include <sys/param.h>

#include "base/duration.h"

#define BACKOFF_SHORTEST (250 * MILLISECOND)
#define BACKOFF_HALF_LIFE (300 * SECOND)

/* Zero it to start, and after a success. */
struct backoff {
    int64_t pause, attempted_at;
};

static inline int64_t backoff_pause(struct backoff backoff, int64_t now)
{
    int64_t halvings = MIN((now - backoff.attempted_at) / BACKOFF_HALF_LIFE, 62);
    return MAX(backoff.pause >> halvings, BACKOFF_SHORTEST);
}

static inline bool backoff_is_over(struct backoff backoff, int64_t now)
{
    return !backoff.pause || now - backoff.attempted_at >= backoff_pause(backoff, now);
}

static inline void backoff_note_attempt(struct backoff *backoff, int64_t now, int64_t longest)
{
    *backoff = (struct backoff){MIN(2 * backoff_pause(*backoff, now), longest), now};
}
