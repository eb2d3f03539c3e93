/* /metrics, in Prometheus's text format. Counters start at 0 with the server: a sum of the store's
 * files would fall as they are deleted, and rate() would take all that is left for growth. */
#include <inttypes.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "server/handlers/handlers.h"
#include "store/tally.h"

/* One metric of one target. */
struct series {
    FILE *out;
    const char *metric, *name;
    const struct target_tally *target;
    int64_t now; /* in milliseconds, as is the tally */
};

/* `label` and `word` may be NULL. */
static void write_series(const struct series *series, const char *label, const char *word)
{
    fprintf(series->out, "%s{target=\"", series->metric);
    for (const char *byte = series->name; *byte; byte++) /* cleaned, so it has no line break */
        fprintf(series->out, *byte == '"' || *byte == '\\' ? "\\%c" : "%c", *byte);
    if (label)
        fprintf(series->out, "\",%s=\"%s", label, word);
    fputs("\"} ", series->out);
}

static void write_seconds(const struct series *series, const char *label, const char *word,
                          int64_t milliseconds)
{
    write_series(series, label, word);
    fprintf(series->out, "%" PRId64 ".%03" PRId64 "\n", milliseconds / 1000, milliseconds % 1000);
}

static void write_count(const struct series *series, const char *label, enum entry_kind kind)
{
    write_series(series, label, entry_kind_name(kind));
    fprintf(series->out, "%" PRId64 "\n", series->target->counts[kind]);
}

static void write_thread_time(const struct series *series)
{
    write_seconds(series, "state", thread_state_name(STATE_RUNNING), series->target->running);
    if (series->target->queued || !series->target->lacks_queued)
        write_seconds(series, "state", thread_state_name(STATE_QUEUED), series->target->queued);
    write_seconds(series, "state", thread_state_name(STATE_WAITING), series->target->waiting);
}

static void write_recorded_time(const struct series *series)
{
    write_seconds(series, NULL, NULL, series->target->recorded);
}

/* Zeros too, since increase() does not see a series' first value. */
static void write_incidents(const struct series *series)
{
    for (enum entry_kind kind = 0; kind < ENTRY_KIND_COUNT; kind++)
        if (entry_kind_is_incident(kind))
            write_count(series, "kind", kind);
}

static void write_restarts(const struct series *series)
{
    write_count(series, NULL, ENTRY_RESTART);
}

static void write_last_incidents(const struct series *series)
{
    for (enum entry_kind kind = 0; kind < ENTRY_KIND_COUNT; kind++)
        if (entry_kind_is_incident(kind) && series->target->latest[kind])
            write_seconds(series, "kind", entry_kind_name(kind), series->target->latest[kind]);
}

static void write_window_age(const struct series *series)
{
    int64_t end = series->target->latest[ENTRY_WINDOW];
    if (end)
        write_seconds(series, NULL, NULL, series->now > end ? series->now - end : 0);
}

static void write_window_length(const struct series *series)
{
    if (series->target->latest[ENTRY_WINDOW])
        write_seconds(series, NULL, NULL, series->target->latest_span);
}

static const struct metric {
    const char *name, *type, *help;
    void (*write)(const struct series *series);
} metrics[] = {
    {"stacktap_thread_seconds_total", "counter", "Time that threads spent in each state.",
     write_thread_time},
    {"stacktap_recorded_seconds_total", "counter", "Time that the saved windows cover.",
     write_recorded_time},
    {"stacktap_incidents_total", "counter", "Incidents that were saved.", write_incidents},
    {"stacktap_restarts_total", "counter", "Times that all of a target's processes were replaced.",
     write_restarts},
    {"stacktap_last_incident_timestamp_seconds", "gauge",
     "When the last incident was saved, even before the server started.", write_last_incidents},
    {"stacktap_last_window_age_seconds", "gauge", "Time since the last window ended.",
     write_window_age},
    {"stacktap_last_window_length_seconds", "gauge", "Length of the last window.",
     write_window_length},
};

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

enum status handle_metrics(struct response *response)
{
    const struct query *query = response->query;
    SCOPED(tally_clear) struct tally tally = {.since = response->memo->origin};
    if (response->memo->text)
        tally_parse(&tally, response->memo->text);
    int64_t now = clock_read(CLOCK_REALTIME); /* the request may have waited for others */
    if (!tally_update(&tally, query->directory, now, &response->error))
        return STATUS_FAILED;
    tally_write(&tally, response->next_memo);

    FILE *out = response->body;
    write_heading(out, "stacktap_targets", "gauge", "Targets in the store.");
    fprintf(out, "stacktap_targets %zu\n", arrlenu(tally.targets));
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        write_heading(out, metric->name, metric->type, metric->help);
        for (size_t id = 0; id < arrlenu(tally.targets); id++)
            metric->write(&(struct series){out, metric->name, tally.names.entries[id].bytes,
                                           &tally.targets[id], now / MILLISECOND});
    }
    return STATUS_OK;
}
