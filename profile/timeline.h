/* When each of a profile's samples was seen, as runs of time in bounded space.
 *
 * Runs begin and end on multiples of the grain, which starts as one period. When there are too many
 * the grain doubles, and each end of a run is rounded up or down at random. Short runs then either
 * vanish or grow, so that on average every stack keeps its time. A zeroed timeline is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* There are at most this many runs more than distinct samples. */
enum { TIMELINE_SPARE_RUNS = 1 << 18 };

#define TIMELINE_NO_SAMPLE UINT32_MAX

struct timeline_run {
    int64_t start, end; /* nanoseconds from the profile's start */
    uint32_t sample;    /* a position in the profile */
};

struct timeline {
    int64_t grain;             /* 0 if the profile keeps no order */
    int64_t origin;            /* how much was cut from the front of the recording */
    struct timeline_run *runs; /* array, in no order */
    uint32_t *latest;          /* array, by sample: its last run, from 1 */
};

void timeline_clear(struct timeline *timeline);

/* Adds a run as it is, or lengthens the sample's last one. */
void timeline_append(struct timeline *timeline, struct timeline_run run);

/* The same for a recorder: rounds the run to the grain, and keeps the number of runs bounded. */
void timeline_record(struct timeline *timeline, struct timeline_run run);

/* Doubles the grain. */
void timeline_coarsen(struct timeline *timeline);

/* Gives each run the sample `ids[sample]`, or drops it if that is TIMELINE_NO_SAMPLE. */
void timeline_renumber(struct timeline *timeline, const uint32_t *ids);
