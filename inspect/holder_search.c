#include "inspect/holder_search.h"

#include "base/array.h"
#include "base/duration.h"
#include "inspect/lock_moment.h"
#include "inspect/runtime_locks.h"

/* Each attempt may stop a running holder once. */
enum { MOST_ATTEMPTS = 40, FEWEST_ATTEMPTS = 3 };
#define ATTEMPTING_TIME (300 * MILLISECOND)

static bool is_last_attempt(int attempt, int64_t deadline)
{
    return attempt >= MOST_ATTEMPTS || (attempt >= FEWEST_ATTEMPTS && clock_now() > deadline);
}

void holder_search_native(const struct thread_source *source)
{
    OWNED(lock_moment) *moment = lock_moment_create();
    int64_t deadline = clock_now() + ATTEMPTING_TIME;
    for (int attempt = 1;; attempt++) {
        SCOPED(array_free) struct inspected_thread **threads = source->list(source->context);
        SCOPED(array_free) pid_t *others = lock_moment_open(moment, threads);
        bool has_grown = source->add_processes(source->context, others);
        source->read(source->context);
        if (has_grown)
            continue;
        if (lock_moment_close(moment) || is_last_attempt(attempt, deadline))
            return;
        source->read(source->context);
    }
}

void holder_search_runtime(const struct thread_source *source, struct runtime *runtime,
                           struct inspected_thread **threads)
{
    int64_t deadline = clock_now() + ATTEMPTING_TIME;
    for (int attempt = 1; runtime_locks_mark_moved(threads); attempt++) {
        source->read(source->context);
        runtime_locks_open(runtime, threads);
        source->read(source->context);
        if (runtime_locks_close(runtime, threads) || is_last_attempt(attempt, deadline))
            return;
    }
}
