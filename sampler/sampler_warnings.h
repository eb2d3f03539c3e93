/* What a sampler's figures show that the user should mend. */
#pragma once

#include "sampler/sampler.h"

/* Grows whenever there is something new to warn of. */
int64_t sampler_warnings_count(const struct sampler_stats *stats);

/* Also for a dump's stops. Says nothing if `count` is 0. */
void sampler_warnings_say_failed_calls(int64_t count, enum stop_mode stop,
                                       const struct warner *warner);

void sampler_warnings_say(const struct sampler_options *options, const struct sampler_stats *stats,
                          const struct warner *warner);
