/* Unwind rules by module and file address, in a fixed amount of memory, over the modules' tables.
 * It retains each module that it is asked about, so a module's address is a lasting key. */
#pragma once

#include "unwind/walker.h"

struct rule_cache;

/* `slots` is a power of two, at least 4. */
struct rule_cache *rule_cache_create(size_t slots);
void rule_cache_destroy(struct rule_cache *cache);
DECLARE_OWNED(rule_cache);

struct rule_source rule_cache_source(struct rule_cache *cache);

struct rule_cache_counts {
    uint64_t lookups, misses;
};
struct rule_cache_counts rule_cache_counts(const struct rule_cache *cache);
