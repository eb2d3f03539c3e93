#include "cli/common/time_cut.h"

#include <sys/param.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/timestamp.h"
#include "cli/cli.h"
#include "profile/time_order.h"

/* A part that is shorter than this many of a coarsened timeline's grains gets a warning. */
enum { FEWEST_GRAINS = 20 };

char *time_cut_show_offsets(int64_t since, int64_t until)
{
    return memory_format("+%.7gs to +%.7gs", (double)since / SECOND, (double)until / SECOND);
}

static int64_t add_up_to_limit(int64_t time, int64_t length)
{
    return time + MIN(length, INT64_MAX - time);
}

/* A time of day is taken on the day that puts it nearest to the recording. */
static int64_t offset_of(const struct moment *moment, const struct profile *profile, int64_t open)
{
    if (moment->kind != MOMENT_CLOCK)
        return moment->kind == MOMENT_OFFSET ? moment->time : open;
    int64_t latest = add_up_to_limit(profile->start_time,
                                     MAX(profile->duration, profile->duration / 2 + DAY / 2));
    int64_t time;
    struct error unused;
    if (!*moment->time_of_day || !timestamp_parse(moment->time_of_day, latest, &time, &unused))
        time = moment->time;
    return time - profile->start_time;
}

static bool fail_range(const struct profile *profile, const char *name, const char *problem,
                       struct error *error)
{
    SCOPED(pointer_free) char *extent = time_cut_show_offsets(0, profile->duration);
    int64_t end = add_up_to_limit(profile->start_time, profile->duration);
    if (profile->start_time)
        memory_append(&extent, " (%s)", timestamp_show_period(profile->start_time, end).text);
    return error_set(error,
                     "the range %s %s, which runs from %s. +2s counts from its start, and 2s "
                     "is that long ago",
                     problem, name, extent);
}

bool time_cut_apply(const struct time_cut *cut, struct profile *profile, const char *name,
                    struct error *error)
{
    if (!time_cut_is_given(cut))
        return true;
    if (!time_order_check(profile, error))
        return error_wrap(error, "%s is a single profile that cannot be cut by time", name);
    if (!profile->start_time &&
        (cut->since.kind == MOMENT_CLOCK || cut->until.kind == MOMENT_CLOCK))
        return error_set(error, "%s does not say when it began; count from its start, as in +2s",
                         name);
    int64_t since = offset_of(&cut->since, profile, 0);
    int64_t until = offset_of(&cut->until, profile, profile->duration);
    if (since >= profile->duration || until <= 0)
        return fail_range(profile, name, "lies outside", error);
    if (since >= until)
        return fail_range(profile, name, "ends before it starts in", error);
    since = MAX(since, 0);
    until = MIN(until, profile->duration);
    if (until - since == profile->duration)
        return true; /* with its exact weights */

    int64_t grain = profile->timeline.grain;
    if (grain > profile->period && (until - since) / FEWEST_GRAINS < grain)
        warner_say(&cli_warner,
                   "%s keeps times only to the nearest %s, so shares of so short a "
                   "range are rough",
                   name, duration_show(grain).text);
    time_order_cut(profile, since, until);
    SCOPED(pointer_free) char *part = time_cut_show_offsets(since, until);
    return profile->samples || error_set(error, "%s has no samples from %s", name, part);
}
