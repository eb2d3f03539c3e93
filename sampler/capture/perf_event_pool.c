#include "sampler/capture/perf_event_pool.h"

#include "base/array.h"
#include "base/duration.h"

#define IDLE_LIFETIME (2 * SECOND)

enum { MOST_IDLE_EVENTS = 32 };

void perf_event_pool_open(struct perf_event_pool *pool)
{
    pool->anchor = perf_event_create_anchor(&pool->refusal);
}

void perf_event_pool_close(struct perf_event_pool *pool)
{
    if (pool->anchor)
        perf_event_destroy(pool->anchor);
    arrfree(pool->captures);
}

static void remove_at(struct perf_event_pool *pool, size_t position)
{
    struct thread_capture *capture = pool->captures[position];
    perf_event_destroy(TAKE(capture->event));
    capture->task.budget->spare++;
    if (capture->pending == PENDING_PERF)
        capture->pending = PENDING_NOTHING;
    arrdelswap(pool->captures, position);
}

bool perf_event_pool_arm(struct perf_event_pool *pool, struct thread_capture *capture)
{
    if (!capture->event) {
        const struct descriptor_budget *budget = capture->task.budget;
        bool has_room = budget->spare > -budget->for_perf && descriptor_budget_has_room();
        capture->event = pool->anchor && has_room ? perf_event_create(capture->task.tid) : NULL;
        if (!capture->event)
            return false;
        capture->task.budget->spare--;
        arrput(pool->captures, capture);
    }
    if (!perf_event_arm(capture->event)) {
        perf_event_pool_remove(pool, capture);
        return false;
    }
    capture->pending = PENDING_PERF;
    capture->event_armed_at = clock_now();
    return true;
}

void perf_event_pool_remove(struct perf_event_pool *pool, struct thread_capture *capture)
{
    for (size_t i = 0; capture->event && i < arrlenu(pool->captures); i++)
        if (pool->captures[i] == capture)
            remove_at(pool, i);
}

void perf_event_pool_trim(struct perf_event_pool *pool)
{
    int64_t now = clock_now();
    size_t idle = 0;
    for (size_t i = arrlenu(pool->captures); i-- > 0;) {
        const struct thread_capture *capture = pool->captures[i];
        if (capture->pending != PENDING_PERF &&
            (now - capture->event_armed_at > IDLE_LIFETIME || ++idle > MOST_IDLE_EVENTS))
            remove_at(pool, i);
    }
}
