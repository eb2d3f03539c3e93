/* Remembers names by module and address, for callers that name one window after another.
 *
 * A busy program shows a few new addresses in every window, and opening a debug file for them
 * would cost far more than the lookups. So the worker that has it open is kept for a while too.
 * Use a cache from one thread, with one `debug_search`. */
#pragma once

#include "symbolize/name_batch.h"

struct name_cache;

/* `idle_time` is how long an unused module is kept; a worker lives ten times as long at most. With
 * 0, a sweep leaves no worker and only the modules that were used since the sweep before. */
struct name_cache *name_cache_create(int64_t idle_time);
void name_cache_destroy(struct name_cache *cache);
DECLARE_OWNED(name_cache);

/* Like name_batch(), which it is if `cache` is NULL. Retains the module. */
void name_cache_find(struct name_cache *cache, struct module *module,
                     const struct debug_search *search, const struct file_address *addresses,
                     size_t count, name_receiver *receive, void *context);

/* Like variables_name_at(). The name lasts until the next sweep. */
const char *name_cache_variable(struct name_cache *cache, struct module *module,
                                const struct debug_search *search, struct file_address address);

/* Has the module's debug data opened in the background, for a name_cache_find() that will come. */
void name_cache_expect(struct name_cache *cache, struct module *module,
                       const struct debug_search *search);

/* Ends a window: lets go of old workers, unused modules, and whatever is over the bounds. */
void name_cache_sweep(struct name_cache *cache);

struct name_cache_stats {
    size_t modules, workers; /* held now */
    size_t lookups;          /* addresses that were not known, so far */
};

struct name_cache_stats name_cache_stats(const struct name_cache *cache);
