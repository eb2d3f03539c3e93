#include "store/timeline.h"

#include <sys/param.h>

#include "base/duration.h"

static int64_t divide_up(int64_t positive, int64_t by)
{
    return (positive - 1) / by + 1;
}

struct timeline timeline_divide(int64_t since, int64_t until, size_t points)
{
    int64_t milliseconds = divide_up(divide_up(until - since, MILLISECOND), (int64_t)points);
    int64_t step = MIN(milliseconds, INT64_MAX / MILLISECOND) * MILLISECOND;
    return (struct timeline){since, until, step, (size_t)divide_up(until - since, step)};
}

void timeline_add(const struct timeline *timeline, struct timeline_bucket *buckets,
                  const struct store_entry *window)
{
    int64_t from = MAX(window->time, timeline->since) - timeline->since;
    int64_t to = MIN(window->time + window->span, timeline->until) - timeline->since;
    while (from < to) {
        int64_t part = MIN(to - from, timeline->step - from % timeline->step);
        double share = (double)part / (double)window->span;
        struct timeline_bucket *bucket = &buckets[from / timeline->step];
        bucket->recorded += (double)part;
        bucket->cpu += share * (double)window->cpu;
        bucket->wait += share * (double)window->wait;
        from += part;
    }
}
