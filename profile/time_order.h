/* Reads and cuts a profile by its timeline. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

static inline bool time_order_is_kept(const struct profile *profile)
{
    return profile->timeline.grain > 0;
}

/* Fails unless the order is kept. The error gives the reason and the remedy, about "it". */
bool time_order_check(const struct profile *profile, struct error *error);

/* The runs, thread by thread and each thread's in order, with none overlapping the next or ending
 * after the profile. An array that the caller frees. */
struct timeline_run *time_order_runs(const struct profile *profile);

/* The position after the last run of the thread whose run is at `first` in such an array. */
size_t time_order_thread_end(const struct profile *profile, const struct timeline_run *runs,
                             size_t first);

/* A run, and the part of a sample's weight that it stands for. */
struct weighed_run {
    struct timeline_run run;
    double weight;
};

/* The runs with the weights that time_order_cut() would give them, in no order. An array that the
 * caller frees. */
struct weighed_run *time_order_weigh(const struct profile *profile);

/* Keeps the time between two moments, counted from the profile's start, and divides it into blocks
 * anew. The weights then come from the runs, so they are as coarse as the timeline's grain. */
void time_order_cut(struct profile *profile, int64_t since, int64_t until);
