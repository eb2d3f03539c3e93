#include "sampler/capture/perf_event_pool.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/duration.h"

#define IDLE_LIFETIME (2 * SECOND)
#define SHRUNK_TIME (30 * SECOND) /* before larger rings are tried again */

enum { MOST_IDLE_EVENTS = 32 };

/* Only a few busy threads can make ticks rare, so only the first few get large rings. */
enum { LARGE_RINGS = 4, LARGE_RING = 4 << 20, USUAL_RING = 1 << 20, SMALL_RING = 256 << 10 };
enum { MOST_STREAM_BYTES = 128 << 20 };

void perf_event_pool_open(struct perf_event_pool *pool)
{
    pool->anchor = perf_event_create_anchor(&pool->refusal);
    pool->ring_size = PERF_WHOLE_RING;
    /* The limit doesn't hold for root, outside a container. A quarter is left for events that are
     * armed. */
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    pool->stream_room = geteuid() == 0 && prctl(PR_CAPBSET_READ, CAP_IPC_LOCK) == 1
                            ? MOST_STREAM_BYTES
                            : MIN(limit.rlim_cur / 4 * 3, (rlim_t)MOST_STREAM_BYTES);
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

static struct perf_event *open_event(const struct perf_event_pool *pool,
                                     struct thread_capture *capture, size_t ring_size)
{
    struct descriptor_budget *budget = capture->task.budget;
    errno = EMFILE;
    if (!pool->anchor || budget->spare <= -budget->for_perf || !descriptor_budget_has_room())
        return NULL;
    struct perf_event *event = perf_event_create(capture->task.tid, ring_size, pool->kind);
    budget->spare -= event != NULL;
    return event;
}

/* Each thread exchanges its ring for one of the new size when it is next armed. */
static struct perf_event *open_within_limit(struct perf_event_pool *pool,
                                            struct thread_capture *capture)
{
    struct perf_event *event = open_event(pool, capture, pool->ring_size);
    if (event || errno != ENOBUFS)
        return event;
    pool->shrunk_at = clock_now();
    size_t in_use = pool->ring_size;
    array_each(other, pool->captures)
        in_use += perf_event_ring_size((*other)->event);
    while (pool->ring_size > PERF_SMALLEST_RING &&
           2 * pool->ring_size * (arrlenu(pool->captures) + 1) > in_use)
        pool->ring_size /= 2;
    for (size_t size = pool->ring_size; !event && size >= PERF_SMALLEST_RING; size /= 2)
        event = open_event(pool, capture, size);
    pool->unmapped_rings += !event;
    return event;
}

bool perf_event_pool_arm(struct perf_event_pool *pool, struct thread_capture *capture)
{
    int64_t unmapped = pool->unmapped_rings;
    if (capture->event && perf_event_ring_size(capture->event) != pool->ring_size)
        perf_event_pool_remove(pool, capture);
    if (!capture->event) {
        capture->event = open_within_limit(pool, capture);
        capture->lacks_ring = pool->unmapped_rings != unmapped;
        if (!capture->event)
            return false;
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
    if (pool->ring_size < PERF_WHOLE_RING && now - pool->shrunk_at > SHRUNK_TIME) {
        pool->ring_size *= 2;
        pool->shrunk_at = now;
    }
    for (size_t i = arrlenu(pool->captures); i-- > 0;) {
        const struct thread_capture *capture = pool->captures[i];
        if (capture->pending != PENDING_PERF &&
            (now - capture->event_armed_at > IDLE_LIFETIME || ++idle > MOST_IDLE_EVENTS))
            remove_at(pool, i);
    }
}

struct perf_event *perf_event_pool_open_stream(struct perf_event_pool *pool,
                                               struct thread_capture *capture)
{
    if (!pool->anchor || clock_now() < pool->no_streams_until)
        return NULL;
    size_t size = pool->streams < LARGE_RINGS ? LARGE_RING : USUAL_RING;
    while (size > SMALL_RING && size > pool->stream_room / 3)
        size /= 2;
    if (size > pool->stream_room || pool->ring_size < PERF_WHOLE_RING) {
        pool->has_refused_stream = true;
        return NULL;
    }
    struct perf_event *event = open_event(pool, capture, size);
    while (!event && errno == ENOBUFS && size > SMALL_RING)
        event = open_event(pool, capture, size /= 2);
    if (!event && errno == ENOBUFS) {
        pool->has_refused_stream = true;
        pool->no_streams_until = clock_now() + SHRUNK_TIME;
    }
    if (!event)
        return NULL;
    perf_event_pool_remove(pool, capture);
    pool->streams++;
    pool->stream_room -= size;
    return event;
}

void perf_event_pool_close_stream(struct perf_event_pool *pool, struct thread_capture *capture,
                                  struct perf_event *event)
{
    pool->streams--;
    pool->stream_room += perf_event_ring_size(event);
    capture->task.budget->spare++;
    perf_event_destroy(event);
}
