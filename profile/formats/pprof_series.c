#include "profile/formats/pprof_series.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/time_order.h"

enum { MOST_READINGS = 1 << 16, MOST_COLUMNS = 64 };

/* About 70 years, so that no sum of a few times overflows. */
#define LARGEST_NUMBER (INT64_C(1) << 61)

void pprof_positions_add(struct pprof_positions *positions, uint32_t id,
                         const struct profile_sample *sample)
{
    arrput(positions->samples, id);
    positions->hash = hash_pair(hash_pair(positions->hash, (uint64_t)sample->labels.tid),
                                hash_pair((uint64_t)sample->count, sample->labels.block)) >>
                      4;
}

char *pprof_series_write_resources(const struct resource_reading *readings)
{
    char *text = NULL;
    size_t size;
    FILE *stream = memory_open_stream(&text, &size);
    fputs("time", stream);
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        fprintf(stream, " %s", resource_name(resource));
    array_each(reading, readings) {
        fprintf(stream, "\n%" PRId64, reading->time);
        for (size_t i = 0; i < RESOURCE_COUNT; i++)
            fprintf(stream, " %.0f", fmin(fmax(0, reading->values[i]), (double)LARGEST_NUMBER));
    }
    memory_close_stream(stream);
    return text;
}

static int64_t common_divisor(int64_t first, int64_t second)
{
    return second ? common_divisor(second, first % second) : first;
}

/* The heading is "GRAIN UNIT HASH". A row is "POSITION GAP LENGTH", in units, and its gap counts
 * from the end of the row before. */
char *pprof_series_write_timeline(const struct profile *profile)
{
    SCOPED(array_free) struct timeline_run *runs = time_order_runs(profile);
    SCOPED(array_free) size_t *places = NULL;
    struct pprof_positions positions = {0};
    array_each(sample, profile->samples) {
        arrput(places, arrlenu(positions.samples));
        if (sample->weight > 0)
            pprof_positions_add(&positions, 0, sample);
    }
    arrfree(positions.samples);
    int64_t unit = profile->timeline.grain, end = 0;
    array_each(run, runs)
        unit = common_divisor(common_divisor(run->start, unit), run->end);

    char *text = NULL;
    size_t size;
    FILE *stream = memory_open_stream(&text, &size);
    fprintf(stream, "%" PRId64 " %" PRId64 " %" PRIu64, profile->timeline.grain, unit,
            positions.hash);
    array_each(run, runs) {
        if (!places || !(profile->samples[run->sample].weight > 0))
            continue;
        fprintf(stream, "\n%zu %" PRId64 " %" PRId64, places[run->sample],
                (run->start - end) / unit, (run->end - run->start) / unit);
        end = run->end;
    }
    memory_close_stream(stream);
    return text;
}

/* Reads a line of exactly `count` numbers. */
static bool take_row(const char **text, int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtoll(*text, &end, 10);
        if (end == *text || numbers[i] > LARGEST_NUMBER || numbers[i] < -LARGEST_NUMBER ||
            (i + 1 < count ? *end != ' ' : *end && *end != '\n'))
            return false;
        *text = end + (*end != '\0');
    }
    return true;
}

static bool fail(struct error *error, const char *what)
{
    return error_set(error, "it is damaged: its %s cannot be decoded", what);
}

/* RESOURCE_COUNT for a column that a later release added. */
static enum resource resource_named(const char *name, size_t length)
{
    enum resource resource = 0;
    while (resource < RESOURCE_COUNT && (strlen(resource_name(resource)) != length ||
                                         memcmp(resource_name(resource), name, length) != 0))
        resource++;
    return resource;
}

bool pprof_series_read_resources(const char *text, struct resource_reading **readings,
                                 struct error *error)
{
    enum resource columns[MOST_COLUMNS];
    size_t count = 0;
    for (bool has_more = true; has_more; count++) {
        size_t length = strcspn(text, " \n");
        if (count == MOST_COLUMNS || !text[length])
            return fail(error, "resources");
        columns[count] = resource_named(text, length);
        has_more = text[length] == ' ';
        text += length + 1;
    }
    arrfree(*readings);
    for (int64_t row[MOST_COLUMNS], earliest = 0; *text; earliest = row[0]) {
        if (!take_row(&text, row, count) || row[0] < earliest ||
            arrlenu(*readings) == MOST_READINGS)
            return fail(error, "resources");
        struct resource_reading reading = {.time = row[0]};
        for (size_t i = 1; i < count; i++)
            if (columns[i] < RESOURCE_COUNT)
                reading.values[columns[i]] = fmax(0, (double)row[i]);
        arrput(*readings, reading);
    }
    return true;
}

static bool advance(int64_t *time, int64_t steps, int64_t unit)
{
    int64_t length;
    return !__builtin_mul_overflow(steps, unit, &length) &&
           !__builtin_add_overflow(*time, length, time) && *time >= 0 && *time <= LARGEST_NUMBER;
}

bool pprof_series_read_timeline(const char *text, const struct pprof_positions *positions,
                                struct timeline *timeline, struct error *error)
{
    enum { GRAIN, UNIT, HASH, POSITION = 0, GAP, LENGTH, COLUMNS };
    int64_t heading[COLUMNS], row[COLUMNS], time = 0, samples = arrlen(positions->samples);
    if (!take_row(&text, heading, COLUMNS) || heading[GRAIN] <= 0 || heading[UNIT] <= 0)
        return fail(error, "timeline");
    if ((uint64_t)heading[HASH] != positions->hash)
        return true;
    timeline->grain = heading[GRAIN];
    int64_t distinct = 0;
    array_each(id, positions->samples)
        distinct = MAX(distinct, (int64_t)*id + 1);
    /* A cut splits some runs, so there may be more than a recorder keeps. */
    for (int64_t left = 4 * (TIMELINE_SPARE_RUNS + distinct); *text; left--) {
        if (!left || !take_row(&text, row, COLUMNS) || row[LENGTH] <= 0 || row[POSITION] < 0 ||
            row[POSITION] >= samples || !advance(&time, row[GAP], heading[UNIT]))
            return fail(error, "timeline");
        int64_t start = time;
        if (!advance(&time, row[LENGTH], heading[UNIT]))
            return fail(error, "timeline");
        timeline_append(timeline,
                        (struct timeline_run){start, time, positions->samples[row[POSITION]]});
    }
    return true;
}
