/* What a sampler's figures show that the user should mend. */
#pragma once

#include "sampler/sampler.h"

/* Grows whenever there is something new to warn of. */
int64_t sampler_warnings_count(const struct sampler_stats *stats);

void sampler_warnings_say(const struct sampler_options *options, const struct sampler_stats *stats,
                          const struct warner *warner);
