/* What threads did over a stretch of time, for `dump --watch`: from the scheduler's counters
 * before and after, and from samples in between. */
#pragma once

#include "profile/dump.h"

struct watch;

/* Reads the counters of all threads of `pids`, an array. */
struct watch *watch_create(const pid_t *pids);
void watch_destroy(struct watch *watch);
DECLARE_OWNED(watch);

/* Reads them again, as soon as sampling has ended. */
void watch_finish(struct watch *watch, const struct profile *counts);

/* Sets the activity of each of the dump's threads that was sampled. */
void watch_annotate(const struct watch *watch, const struct profile *profile, struct dump *dump);
