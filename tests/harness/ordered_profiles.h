/* Profiles that keep the order of their samples, as a recording does. */
#pragma once

#include "profile/profile.h"

/* An empty one at 100 Hz, which starts at 2023-11-14 22:13:20 UTC. */
struct profile *ordered_profile_create(void);

/* "main;work" is a call from main to work. */
uint32_t ordered_profile_stack(struct profile *profile, const char *names);

/* Adds a run, and its weight, between two times in milliseconds. */
void ordered_profile_add(struct profile *profile, uint32_t stack, struct labels labels, int start,
                         int end);

/* Four seconds of two processes, with every kind of thing that format 2 holds. The fixture holds
 * this profile, so it must not change.
 *
 *     pid tid  thread  0 s          1 s           2 s               3 s
 *     7   7    app     main;parse   main;parse,   main;put, waits   main;parse
 *                                   queued        for cache_lock
 *     7   8    writer  run;idle, sleeps           run;put;audit     run;put, waits for 0x10
 *     9   9    a"<b    -            other;work    -                 other;work
 */
struct profile *ordered_profile_example(void);

/* A line for each run, such as "7 0-1000 running main;parse", with any lock and its holder's stack.
 * It lasts until the test ends. */
char *ordered_profile_describe(const struct profile *profile);
