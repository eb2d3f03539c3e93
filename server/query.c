#include "server/query.h"

#include <event2/http.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/timestamp.h"
#include "flamegraph/flamegraph.h"

enum {
    USUAL_POINTS = 600,
    MOST_POINTS = 10000,
    LEAST_WIDTH = 50,
    MOST_WIDTH = 20000,
    USUAL_SECONDS = 30,
    MOST_SECONDS = 3600,
    MOST_PATTERN_BYTES = 1024,
};

static const char *value_of(const struct query *query, const char *name)
{
    const char *value = evhttp_find_header(&query->parameters, name);
    return value && *value ? value : NULL;
}

static bool parse_whole(const char *text, long long *number)
{
    char *end;
    *number = strtoll(text, &end, 10);
    return end != text && !*end;
}

static bool read_number(const struct query *query, const char *name, int lowest, int highest,
                        int *result, struct error *error)
{
    const char *text = value_of(query, name);
    long long number;
    if (!text)
        return true;
    if (!parse_whole(text, &number) || number < lowest || number > highest)
        return error_set(error, "%s takes a whole number from %d to %d, not '%s'", name, lowest,
                         highest, text);
    *result = (int)number;
    return true;
}

static bool read_moment(const struct query *query, const char *name, int64_t *time,
                        struct error *error)
{
    const char *text = value_of(query, name);
    return !text || timestamp_parse(text, query->now, time, error) || error_wrap(error, "%s", name);
}

static bool read_times(struct query *query, struct error *error)
{
    return read_moment(query, "since", &query->since, error) &&
           read_moment(query, "until", &query->until, error) &&
           read_moment(query, "time", &query->time, error) &&
           (!query->until || query->since < query->until ||
            error_set(error, "since must be earlier than until"));
}

static bool read_range(const struct query *query, const char *name, struct store_range *range,
                       struct error *error)
{
    const char *text = value_of(query, name), *dots = text ? strstr(text, "..") : NULL;
    if (!dots)
        return error_set(error, "%s takes FROM..TO, such as 2h..1h, 03:00..03:10 or 10m..", name);
    SCOPED(pointer_free) char *from = memory_format("%.*s", (int)(dots - text), text);
    if ((*from && !timestamp_parse(from, query->now, &range->since, error)) ||
        (dots[2] && !timestamp_parse(dots + 2, query->now, &range->until, error)))
        return error_wrap(error, "%s", name);
    return !range->until || range->since < range->until ||
           error_set(error, "%s must start before it ends", name);
}

static bool ends_by(const struct store_range *range, int64_t time)
{
    return range->until && range->until <= time;
}

static bool read_comparison(struct query *query, struct error *error)
{
    struct store_range *before = &query->compared[0], *after = &query->compared[1];
    query->has_comparison = value_of(query, "before") || value_of(query, "after");
    if (!query->has_comparison)
        return true;
    return read_range(query, "before", before, error) && read_range(query, "after", after, error) &&
           (ends_by(before, after->since) || ends_by(after, before->since) ||
            error_set(error, "the two ranges overlap; end one by the time the other starts"));
}

/* As in Go, what is no positive number means the default. */
static bool read_seconds(struct query *query, struct error *error)
{
    const char *text = value_of(query, "seconds");
    long long number;
    return !text || !parse_whole(text, &number) || number <= 0 ||
           read_number(query, "seconds", 1, MOST_SECONDS, &query->seconds, error);
}

/* It is compiled only in a worker, where its time and memory are limited. */
static bool read_pattern(const struct query *query, const char *name, const char **pattern,
                         struct error *error)
{
    *pattern = value_of(query, name);
    return !*pattern || strlen(*pattern) <= MOST_PATTERN_BYTES ||
           error_set(error, "%s takes a regex of at most %d bytes", name, MOST_PATTERN_BYTES);
}

static bool read_flag(const struct query *query, const char *name, bool *flag, struct error *error)
{
    int number = *flag;
    bool is_valid = read_number(query, name, 0, 1, &number, error);
    *flag = number;
    return is_valid;
}

static bool read_view(struct query *query, struct error *error)
{
    const char *mode = value_of(query, "mode");
    if (mode && !view_mode_parse(mode, &query->view.mode))
        return error_set(error, "mode takes " VIEW_MODE_NAMES ", not '%s'", mode);
    const char *frames = value_of(query, "frames");
    if (frames && !language_parse_choice(frames, &query->view.frames))
        return error_set(error, "frames takes " FRAMES_CHOICE_NAMES ", not '%s'", frames);
    return read_pattern(query, "focus", &query->view.focus, error) &&
           read_pattern(query, "thread", &query->view.thread, error) &&
           read_flag(query, "threads", &query->view.threads, error) &&
           read_flag(query, "switches", &query->has_switches, error);
}

static bool read_format(struct query *query, struct error *error)
{
    const char *format = value_of(query, "format");
    query->wants_json = format && strcmp(format, "json") == 0;
    return !format || query->wants_json || strcmp(format, "text") == 0 ||
           error_set(error, "format takes text or json, not '%s'", format);
}

static bool read_parameters(struct query *query, const char *text, struct error *error)
{
    if (evhttp_parse_query_str(text, &query->parameters) != 0 || strstr(text, "%00"))
        return error_set(error, "the query is malformed; write it as NAME=VALUE&NAME=VALUE");
    query->process = value_of(query, "process");
    query->kind = value_of(query, "kind");
    return read_times(query, error) && read_comparison(query, error) &&
           read_seconds(query, error) && read_view(query, error) && read_format(query, error) &&
           read_flag(query, "attachment", &query->is_attachment, error) &&
           read_number(query, "points", 1, MOST_POINTS, &query->points, error) &&
           read_number(query, "width", LEAST_WIDTH, MOST_WIDTH, &query->width, error);
}

struct query *query_create(const char *directory, const char *text, enum view_mode usual_mode,
                           struct error *error)
{
    OWNED(query) *query = NEW(struct query);
    *query = (struct query){
        .directory = directory,
        .now = clock_read(CLOCK_REALTIME),
        .view.mode = usual_mode,
        .points = USUAL_POINTS,
        .width = flamegraph_defaults.width,
        .seconds = USUAL_SECONDS,
        .has_switches = true,
        .is_attachment = true,
    };
    return read_parameters(query, text ? text : "", error) ? TAKE(query) : NULL;
}

void query_destroy(struct query *query)
{
    evhttp_clear_headers(&query->parameters);
    free(query);
}
