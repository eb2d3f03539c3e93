#include "profile/resources.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/sorted.h"

/* Readings are kept no closer than the time so far, divided by this. */
enum { FINEST_PARTS = 64 };

const char *resource_name(enum resource resource)
{
    static const char *const names[RESOURCE_COUNT] = {
        [RESOURCE_USER] = "user",
        [RESOURCE_SYSTEM] = "system",
        [RESOURCE_QUEUED] = "queued",
        [RESOURCE_THROTTLED] = "throttled",
        [RESOURCE_MINOR_FAULTS] = "minor_faults",
        [RESOURCE_MAJOR_FAULTS] = "major_faults",
        [RESOURCE_RSS] = "rss",
        [RESOURCE_ANONYMOUS] = "anonymous",
        [RESOURCE_CPU_LIMIT] = "cpu_limit",
    };
    return names[resource];
}

void resources_add(struct resource_reading **readings, struct resource_reading reading)
{
    size_t count = arrlenu(*readings);
    if (count)
        reading.time = MAX(reading.time, (*readings)[count - 1].time);
    if (count >= 2 &&
        (*readings)[count - 1].time - (*readings)[count - 2].time <= reading.time / FINEST_PARTS)
        (*readings)[count - 1] = reading;
    else
        arrput(*readings, reading);
}

struct resource_reading resources_at(const struct resource_reading *readings, int64_t time)
{
    const struct resource_reading *before = array_last_up_to(readings, time, time);
    struct resource_reading reading = before ? *before : readings[0];
    if (before && before < &arrlast(readings)) {
        double share = (double)(time - before->time) / (double)(before[1].time - before->time);
        for (size_t i = 0; i < RESOURCE_COUNT; i++)
            reading.values[i] += share * (before[1].values[i] - before->values[i]);
        reading.values[RESOURCE_CPU_LIMIT] = before[1].values[RESOURCE_CPU_LIMIT];
    }
    reading.time = time;
    return reading;
}

void resources_cut(struct resource_reading **readings, int64_t since, int64_t until)
{
    SCOPED(array_free) struct resource_reading *all = TAKE(*readings);
    if (!all)
        return;
    struct resource_reading first = resources_at(all, since);
    arrput(*readings, first);
    array_each(reading, all)
        if (reading->time > since && reading->time < until)
            arrput(*readings, *reading);
    arrput(*readings, resources_at(all, until));
    array_each(reading, *readings) {
        reading->time -= since;
        for (size_t i = 0; i < RESOURCE_FIRST_LEVEL; i++)
            reading->values[i] -= first.values[i];
    }
}

void resources_join(struct resource_reading **readings, const struct resource_reading *other)
{
    SCOPED(array_free) struct resource_reading *own = TAKE(*readings);
    struct resource_reading sum = {0};
    if (!own || !other || __builtin_add_overflow(arrlast(own).time, arrlast(other).time, &sum.time))
        return;
    for (size_t i = 0; i < RESOURCE_FIRST_LEVEL; i++)
        sum.values[i] = arrlast(own).values[i] + arrlast(other).values[i];
    arrput(*readings, (struct resource_reading){0});
    arrput(*readings, sum);
}
