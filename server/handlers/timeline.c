/* /api/timeline: the targets, how busy each was, and the incidents. It opens no window. */
#include <event2/http.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/json.h"
#include "server/handlers/handlers.h"
#include "store/time_range.h"

enum { MOST_INCIDENTS = 1000, MOST_ELSEWHERE = 20, MOST_BUCKETS = 1000 * 1000 };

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
    double runnable_peak, wait_peak; /* in threads: the highest means of any one window */
    json_int_t restarts;
};

struct lane {
    struct time_range extent; /* in the whole store */
    int64_t longest_window;
    struct timeline_bucket *buckets;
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
static void add_window(const struct time_grid *timeline, const struct lane *lane,
                       const struct store_entry *window)
{
    /* A window that was cut very short may hold one sample that stands for more than its span. */
    double span = (double)MAX(window->span, MIN(lane->longest_window, SECOND));
    int64_t from = MAX(window->time, timeline->since) - timeline->since;
    int64_t to = MIN(window->time + window->span, timeline->until) - timeline->since;
    while (from < to) {
        int64_t part = MIN(to - from, timeline->step - from % timeline->step);
        double share = (double)part / (double)window->span;
        struct timeline_bucket *bucket = &lane->buckets[from / timeline->step];
        bucket->recorded += (double)part;
        bucket->cpu += share * (double)window->cpu;
        bucket->queued += share * (double)window->queued;
        bucket->has_queued |= window->has_queued;
        bucket->wait += share * (double)window->wait;
        bucket->runnable_peak =
            MAX(bucket->runnable_peak, (double)(window->cpu + window->queued) / span);
        bucket->wait_peak = MAX(bucket->wait_peak, (double)window->wait / span);
        from += part;
    }
}

/* The times of the store's first and last windows or incidents. */
struct time_bounds {
    int64_t first, last; /* 0 in an empty store */
};

static struct time_bounds time_bounds_of(const struct listing *listing)
{
    struct time_bounds time_bounds = {0};
    array_each(entry, listing->entries) {
        if (entry->kind == ENTRY_RESTART)
            continue;
        time_bounds.first = time_bounds.last ? time_bounds.first : entry->time;
        time_bounds.last = MAX(time_bounds.last, entry->time + MAX(entry->span, MILLISECOND));
    }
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

static json_t *peak_json(double peak, double recorded)
{
    return recorded > 0 ? json_real(peak) : json_null();
}

static json_t *target_json(const char *name, const struct lane *lane, size_t count)
{
    json_t *cpu = json_array(), *queued = json_array(), *wait = json_array();
    json_t *runnable_peak = json_array(), *wait_peak = json_array(), *restarts = json_array();
    for (const struct timeline_bucket *bucket = lane->buckets; bucket < lane->buckets + count;
         bucket++) {
        double recorded = bucket->recorded;
        json_array_append_new(cpu, mean_json(bucket->cpu, recorded));
        json_array_append_new(queued, mean_json(bucket->queued, bucket->has_queued ? recorded : 0));
        json_array_append_new(wait, mean_json(bucket->wait, recorded));
        json_array_append_new(runnable_peak, peak_json(bucket->runnable_peak, recorded));
        json_array_append_new(wait_peak, peak_json(bucket->wait_peak, recorded));
        json_array_append_new(restarts, json_integer(bucket->restarts));
    }
    bool has_any = lane->extent.windows;
    return json_pack("{sosososososososo?so?so?}", "name", json_clean_string(name), "cpu", cpu,
                     "queued", queued, "wait", wait, "runnable_peak", runnable_peak, "wait_peak",
                     wait_peak, "restarts", restarts, "first",
                     has_any ? time_json(lane->extent.start) : NULL, "last",
                     has_any ? time_json(lane->extent.end) : NULL, "window",
                     has_any ? time_json(lane->longest_window) : NULL);
}

static bool is_within(const struct time_grid *timeline, const struct store_entry *entry)
{
    return entry->time >= timeline->since && entry->time < timeline->until;
}

static void add_entry(const struct time_grid *timeline, struct lane *lane,
                      const struct store_entry *entry)
{
    if (entry->kind == ENTRY_RESTART && is_within(timeline, entry))
        lane->buckets[(entry->time - timeline->since) / timeline->step].restarts++;
    if (entry->kind != ENTRY_WINDOW)
        return;
    time_range_add_window(&lane->extent, entry);
    lane->longest_window = MAX(lane->longest_window, entry->span);
    add_window(timeline, lane, entry);
}

static json_t *targets_json(const struct listing *listing, const struct time_grid *timeline)
{
    size_t count = arrlenu(listing->targets);
    SCOPED(interner_clear) struct interner rows = {0};
    SCOPED(pointer_free) struct lane *lanes = memory_allocate(count, sizeof *lanes);
    SCOPED(pointer_free)
    struct timeline_bucket *buckets = memory_allocate(count * timeline->count, sizeof *buckets);
    for (size_t row = 0; row < count; row++) {
        interner_add(&rows, listing->targets[row], strlen(listing->targets[row]));
        lanes[row].buckets = buckets + row * timeline->count;
    }
    array_each(entry, listing->entries)
        add_entry(timeline, &lanes[interner_add(&rows, entry->target, strlen(entry->target))],
                  entry);
    json_t *list = json_array();
    for (size_t row = 0; row < count; row++)
        json_array_append_new(list,
                              target_json(listing->targets[row], &lanes[row], timeline->count));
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

struct incident_lists {
    json_t *within, *elsewhere;
    json_int_t omitted;
};

/* Keeps the range's latest, and counts the rest. A stall may pass by itself, but the other kinds
 * are listed wherever they are, so that none is lost among stalls or off the timeline. */
static struct incident_lists list_incidents(const struct listing *listing,
                                            const struct time_grid *timeline)
{
    struct incident_lists lists = {json_array(), json_array(), 0};
    for (size_t i = arrlenu(listing->entries); i-- > 0;) {
        const struct store_entry *entry = &listing->entries[i];
        if (!entry_kind_is_incident(entry->kind) || entry->is_json)
            continue;
        if (is_within(timeline, entry) && json_array_size(lists.within) < MOST_INCIDENTS) {
            json_array_insert_new(lists.within, 0, incident_json(entry));
            continue;
        }
        lists.omitted += is_within(timeline, entry);
        if (entry->kind != ENTRY_STALL && json_array_size(lists.elsewhere) < MOST_ELSEWHERE)
            json_array_insert_new(lists.elsewhere, 0, incident_json(entry));
    }
    return lists;
}

enum status handle_timeline(struct response *response)
{
    const struct query *query = response->query;
    SCOPED(listing_clear) struct listing listing = {0};
    if (!listing_read(&listing, query->directory, &(struct store_range){0}, &response->error))
        return STATUS_FAILED;
    struct time_bounds time_bounds = time_bounds_of(&listing);
    struct time_grid timeline = choose_grid(query, time_bounds, arrlenu(listing.targets));
    struct incident_lists incidents = list_incidents(&listing, &timeline);

    json_t *first = time_bounds.last ? time_json(time_bounds.first) : json_null();
    json_t *last = time_bounds.last ? time_json(time_bounds.last) : json_null();
    json_auto_t *object = json_pack(
        "{sososososososososIso}", "now", time_json(query->now), "since", time_json(timeline.since),
        "until", time_json(timeline.until), "step", time_json(timeline.step), "first", first,
        "last", last, "targets", targets_json(&listing, &timeline), "incidents", incidents.within,
        "incidents_omitted", incidents.omitted, "incidents_elsewhere", incidents.elsewhere);
    json_dumpf(object, response->body, JSON_COMPACT | JSON_REAL_PRECISION(5));
    return STATUS_OK;
}
