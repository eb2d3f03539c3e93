#include "sampler/capture/perf_event_pool.h"

#include "base/array.h"
#include "base/duration.h"

#define IDLE_LIFETIME (2 * SECOND)

enum { MOST_IDLE_PROBES = 32 };

void probe_pool_open(struct probe_pool *pool)
{
    pool->anchor = perf_probe_create_anchor(&pool->obstacle);
}

void probe_pool_close(struct probe_pool *pool)
{
    if (pool->anchor)
        perf_probe_destroy(pool->anchor);
    arrfree(pool->subjects);
}

static void remove_at(struct probe_pool *pool, size_t position)
{
    struct subject *subject = pool->subjects[position];
    perf_probe_destroy(TAKE(subject->probe));
    subject->task.budget->spare++;
    if (subject->pending == PENDING_PROBE)
        subject->pending = PENDING_NOTHING;
    arrdelswap(pool->subjects, position);
}

bool probe_pool_arm(struct probe_pool *pool, struct subject *subject)
{
    if (!subject->probe) {
        const struct descriptor_budget *budget = subject->task.budget;
        bool has_room = budget->spare > -budget->overdraft;
        subject->probe = pool->anchor && has_room ? perf_probe_create(subject->task.tid) : NULL;
        if (!subject->probe)
            return false;
        subject->task.budget->spare--;
        arrput(pool->subjects, subject);
    }
    if (!perf_probe_arm(subject->probe)) {
        probe_pool_remove(pool, subject);
        return false;
    }
    subject->pending = PENDING_PROBE;
    subject->probe_armed_at = clock_now();
    return true;
}

void probe_pool_remove(struct probe_pool *pool, struct subject *subject)
{
    for (size_t i = 0; subject->probe && i < arrlenu(pool->subjects); i++)
        if (pool->subjects[i] == subject)
            remove_at(pool, i);
}

void probe_pool_trim(struct probe_pool *pool)
{
    int64_t now = clock_now();
    size_t idle = 0;
    for (size_t i = arrlenu(pool->subjects); i-- > 0;) {
        const struct subject *subject = pool->subjects[i];
        if (subject->pending != PENDING_PROBE &&
            (now - subject->probe_armed_at > IDLE_LIFETIME || ++idle > MOST_IDLE_PROBES))
            remove_at(pool, i);
    }
}
