/* What the sampled processes used, by the kernel's counters: an array of readings in order of time.
 * The first is at the profile's start and the last at its end. NULL if none were taken. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum resource {
    /* Totals since the first reading. Times are in nanoseconds. */
    RESOURCE_USER,
    RESOURCE_SYSTEM,
    RESOURCE_QUEUED,
    RESOURCE_THROTTLED, /* of the cgroup that was throttled most, summed over CPUs */
    RESOURCE_MINOR_FAULTS,
    RESOURCE_MAJOR_FAULTS,

    /* Levels, which are 0 if unknown. */
    RESOURCE_RSS,       /* bytes */
    RESOURCE_ANONYMOUS, /* the part of that which is no file's, not shared, and not from a fork */
    RESOURCE_CPU_LIMIT, /* thousandths of a CPU, of that cgroup */
    RESOURCE_COUNT,
    RESOURCE_FIRST_LEVEL = RESOURCE_RSS
};

struct resource_reading {
    int64_t time; /* nanoseconds from the profile's start */
    double values[RESOURCE_COUNT];
};

/* The word in files, such as "minor_faults". */
const char *resource_name(enum resource resource);

/* Appends a reading. The array grows only with the logarithm of the time. */
void resources_add(struct resource_reading **readings, struct resource_reading reading);

/* Interpolated between the nearest readings, of which there must be one at least. */
struct resource_reading resources_at(const struct resource_reading *readings, int64_t time);

/* Keeps what lies between two times, counted from the first. */
void resources_cut(struct resource_reading **readings, int64_t since, int64_t until);

/* Adds the totals of another run, and forgets the levels. Leaves none if either has none. */
void resources_join(struct resource_reading **readings, const struct resource_reading *other);
