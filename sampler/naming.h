/* Turns stack counts into a profile, naming each distinct address once. It reads only the modules'
 * files, so the target may be long gone. */
#pragma once

#include "sampler/stack_counts.h"
#include "symbolize/name_cache.h"
#include "symbolize/symbolizer.h"

/* `cache` may be NULL. Each call ends with a sweep of it. */
struct profile *naming_name_counts(const struct stack_counts *counts,
                                   const struct debug_search *search, struct name_cache *cache);

/* Names a saved profile's code from the files that are here now. Addresses that another tool left
 * bare are always looked up; the rest only if `search` has a folder or a server. A location keeps
 * its frames unless the new ones say more. */
void naming_improve(struct profile *profile, const struct debug_search *search);
