/* The two notes of a pprof file that hold a series in time: its resources and its timeline. Each is
 * rows of numbers under a line of heading. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* What the timeline's positions refer to: the file's samples that have weight, in order. Another
 * tool may keep the note and change the samples, and the timeline then lapses. */
struct pprof_positions {
    uint32_t *samples; /* array: their ids in the profile */
    uint64_t hash;
};

void pprof_positions_add(struct pprof_positions *positions, uint32_t id,
                         const struct profile_sample *sample);

/* Each gives the note without its prefix, which the caller frees. */
char *pprof_series_write_resources(const struct resource_reading *readings);
char *pprof_series_write_timeline(const struct profile *profile);

/* Replaces `*readings`. */
bool pprof_series_read_resources(const char *text, struct resource_reading **readings,
                                 struct error *error);
bool pprof_series_read_timeline(const char *text, const struct pprof_positions *positions,
                                struct timeline *timeline, struct error *error);
