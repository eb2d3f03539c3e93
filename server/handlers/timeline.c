/* /api/timeline: the targets, how busy each was, and the incidents. It opens no window. */
#include <event2/http.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/json.h"
#include "server/handlers/handlers.h"
#include "store/entry.h"

enum { MOST_INCIDENTS = 1000, MOST_BUCKETS = 1000 * 1000 };

/* Shown where neither the request nor the store gives a length. */
#define USUAL_RANGE (600 * SECOND)

/* `count` buckets, each `step` long, from `since`. The last may be cut short by `until`. */
struct time_grid {
    int64_t since, until, step;
    size_t count;
};

/* Nanoseconds. `cpu` over `recorded` is the mean number of threads that were running. */
struct timeline_bucket {
    double recorded, cpu, queued, wait;
    bool has_queued;
};

static int64_t divide_up(int64_t positive, int64_t by)
{
    return (positive - 1) / by + 1;
}

/* At most `points` buckets of whole milliseconds. `since` must be before `until`. */
static struct time_grid divide_range(int64_t since, int64_t until, size_t points)
{
    int64_t milliseconds = divide_up(divide_up(until - since, MILLISECOND), (int64_t)points);
    int64_t step = MIN(milliseconds, INT64_MAX / MILLISECOND) * MILLISECOND;
    return (struct time_grid){since, until, step, (size_t)divide_up(until - since, step)};
}

/* Spreads a window evenly over the buckets that it touches. */
static void add_window(const struct time_grid *timeline, struct timeline_bucket *buckets,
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
        bucket->queued += share * (double)window->queued;
        bucket->has_queued |= window->has_queued;
        bucket->wait += share * (double)window->wait;
        from += part;
    }
}

/* The times of the store's first and last entries, including incidents. */
struct time_bounds {
    int64_t first, last; /* 0 in an empty store */
};

static struct time_bounds time_bounds_of(const struct listing *listing)
{
    struct time_bounds time_bounds = {listing->entries ? listing->entries[0].time : 0, 0};
    array_each(entry, listing->entries)
        time_bounds.last = MAX(time_bounds.last, entry->time + MAX(entry->span, MILLISECOND));
    return time_bounds;
}

static int64_t whole_milliseconds(int64_t time)
{
    return time - time % MILLISECOND;
}

static struct time_grid choose_grid(const struct query *query, struct time_bounds time_bounds,
                                    size_t targets)
{
    int64_t since = query->since, until = query->until;
    if (!until)
        until = time_bounds.last > since ? time_bounds.last : query->now;
    if (!since)
        since = time_bounds.last && time_bounds.first < until ? time_bounds.first
                                                              : MAX(until - USUAL_RANGE, 0);
    since = whole_milliseconds(since);
    until = MAX(whole_milliseconds(until), since + 1);
    size_t most_points = MAX(MOST_BUCKETS / MAX(targets, 1), 1);
    return divide_range(since, until, MIN((size_t)query->points, most_points));
}

static json_t *time_json(int64_t time)
{
    return json_integer(time / MILLISECOND);
}

static json_t *mean_json(double time, double recorded)
{
    return recorded > 0 ? json_real(time / recorded) : json_null();
}

static json_t *target_json(const char *name, const struct timeline_bucket *buckets, size_t count)
{
    json_t *cpu = json_array(), *queued = json_array(), *wait = json_array();
    for (size_t i = 0; i < count; i++) {
        double recorded = buckets[i].recorded;
        json_array_append_new(cpu, mean_json(buckets[i].cpu, recorded));
        json_array_append_new(queued, buckets[i].has_queued ? mean_json(buckets[i].queued, recorded)
                                                            : json_null());
        json_array_append_new(wait, mean_json(buckets[i].wait, recorded));
    }
    return json_pack("{sosososo}", "name", json_clean_string(name), "cpu", cpu, "queued", queued,
                     "wait", wait);
}

static json_t *targets_json(const struct listing *listing, const struct time_grid *timeline)
{
    SCOPED(interner_clear) struct interner rows = {0};
    array_each(target, listing->targets)
        interner_add(&rows, *target, strlen(*target));
    SCOPED(pointer_free)
    struct timeline_bucket *buckets =
        memory_allocate(arrlenu(listing->targets) * timeline->count, sizeof *buckets);
    array_each(entry, listing->entries) {
        size_t row = interner_add(&rows, entry->target, strlen(entry->target));
        if (entry->kind == ENTRY_WINDOW)
            add_window(timeline, buckets + row * timeline->count, entry);
    }
    json_t *list = json_array();
    for (size_t row = 0; row < arrlenu(listing->targets); row++)
        json_array_append_new(list, target_json(listing->targets[row],
                                                buckets + row * timeline->count, timeline->count));
    return list;
}

static json_t *incident_json(const struct store_entry *entry)
{
    SCOPED(pointer_free) char *process = evhttp_encode_uri(entry->target);
    const char *kind = entry_kind_name(entry->kind);
    SCOPED(pointer_free)
    char *url = memory_format("/incident?process=%s&kind=%s&time=@%" PRId64 ".%03" PRId64, process,
                              kind, entry->time / SECOND, entry->time % SECOND / MILLISECOND);
    return json_pack("{sosossss}", "target", json_clean_string(entry->target), "time",
                     time_json(entry->time), "kind", kind, "url", url);
}

/* Keeps the latest, and counts the rest. */
static json_t *incidents_json(const struct listing *listing, const struct time_grid *timeline,
                              json_int_t *omitted)
{
    json_t *list = json_array();
    for (size_t i = arrlenu(listing->entries); i-- > 0;) {
        const struct store_entry *entry = &listing->entries[i];
        if (entry->kind == ENTRY_WINDOW || entry->is_json || entry->time < timeline->since ||
            entry->time >= timeline->until)
            continue;
        if (json_array_size(list) < MOST_INCIDENTS)
            json_array_insert_new(list, 0, incident_json(entry));
        else
            ++*omitted;
    }
    return list;
}

enum status handle_timeline(struct response *response)
{
    const struct query *query = response->query;
    SCOPED(listing_clear) struct listing listing = {0};
    if (!listing_read(&listing, query->directory, &(struct store_range){0}, &response->error))
        return STATUS_FAILED;
    struct time_bounds time_bounds = time_bounds_of(&listing);
    struct time_grid timeline = choose_grid(query, time_bounds, arrlenu(listing.targets));
    json_int_t omitted = 0;
    json_t *incidents = incidents_json(&listing, &timeline, &omitted);

    json_t *first = time_bounds.last ? time_json(time_bounds.first) : json_null();
    json_t *last = time_bounds.last ? time_json(time_bounds.last) : json_null();
    json_auto_t *object = json_pack("{sososososososososI}", "now", time_json(query->now), "since",
                                    time_json(timeline.since), "until", time_json(timeline.until),
                                    "step", time_json(timeline.step), "first", first, "last", last,
                                    "targets", targets_json(&listing, &timeline), "incidents",
                                    incidents, "incidents_omitted", omitted);
    json_dumpf(object, response->body, JSON_COMPACT | JSON_REAL_PRECISION(5));
    return STATUS_OK;
}
