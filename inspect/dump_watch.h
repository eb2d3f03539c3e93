/* What threads did over a stretch of time, for `dump --watch`: from the scheduler's counters
 * before and after, and from samples in between. */
#pragma once

#include "profile/dump.h"

struct dump_watch;

/* Reads the counters of all threads of `pids`, an array. */
struct dump_watch *dump_watch_create(const pid_t *pids);
void dump_watch_destroy(struct dump_watch *watch);
DECLARE_OWNED(dump_watch);

/* Reads them again, as soon as sampling has ended. */
void dump_watch_finish(struct dump_watch *watch, const struct profile *counts);

/* Sets the activity of each of the dump's threads that was sampled, how long those that never
 * moved have waited, and what the threads that ended did. */
void dump_watch_annotate(const struct dump_watch *watch, const struct profile *profile,
                         struct dump *dump);
