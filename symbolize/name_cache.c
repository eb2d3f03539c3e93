#include "symbolize/name_cache.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/interner.h"
#include "symbolize/variables.h"

enum { MOST_MODULES = 256, MOST_FRAMES = 1 << 18, MOST_WORKERS = 8, WORKER_LIFE_FACTOR = 10 };

/* Where an address's frames are. */
struct span {
    size_t start, count;
    bool is_asked_for; /* now, or earlier with a final answer */
};

struct known_module {
    struct module *module;
    struct interner addresses, texts;
    struct named_frame *frames; /* array; the strings are in `texts` */
    struct span *spans;         /* array, beside the addresses */
    struct interner data_addresses;
    const char **variables; /* array, beside those; NULL where there is none */
    struct parse_worker worker;
    int64_t used_at, worker_started_at;
};

struct name_cache {
    struct known_module *modules; /* array */
    /* Of the module that was last asked for one, until a sweep. */
    struct variables *variables;
    const struct module *variables_module;
    int64_t idle_time, swept_at;
    size_t lookups;
};

struct name_cache *name_cache_create(int64_t idle_time)
{
    struct name_cache *cache = NEW(struct name_cache);
    cache->idle_time = idle_time;
    return cache;
}

static void forget(struct known_module *known)
{
    parse_worker_stop(&known->worker);
    module_release(known->module);
    interner_clear(&known->addresses);
    interner_clear(&known->texts);
    arrfree(known->frames);
    arrfree(known->spans);
    interner_clear(&known->data_addresses);
    arrfree(known->variables);
}

void name_cache_destroy(struct name_cache *cache)
{
    array_each(known, cache->modules)
        forget(known);
    arrfree(cache->modules);
    variables_release(&cache->variables);
    free(cache);
}

struct name_cache_stats name_cache_stats(const struct name_cache *cache)
{
    struct name_cache_stats stats = {arrlenu(cache->modules), 0, cache->lookups};
    array_each(known, cache->modules)
        stats.workers += known->worker.process.pid != 0;
    return stats;
}

/* A stripped copy has the same build id, but not the same size. */
static bool are_same_file(const struct module *first, const struct module *second)
{
    return *module_build_id(first) && module_is_readable(first) && module_is_readable(second) &&
           strcmp(module_build_id(first), module_build_id(second)) == 0 &&
           strcmp(module_path(first), module_path(second)) == 0 &&
           module_status(first)->st_size == module_status(second)->st_size &&
           module_check(first) == MODULE_INTACT;
}

static struct known_module *find_module(struct name_cache *cache, struct module *module)
{
    array_each(known, cache->modules)
        if (known->module == module)
            return known;
    /* Else each restart of a target would cost a new worker for every library. */
    array_each(known, cache->modules) {
        if (are_same_file(known->module, module)) {
            module_release(known->module);
            known->module = module_retain(module);
            return known;
        }
    }
    arrput(cache->modules, (struct known_module){.module = module_retain(module)});
    return &arrlast(cache->modules);
}

static const char *keep_text(struct known_module *known, const char *text)
{
    return text ? interner_keep(&known->texts, text) : NULL;
}

/* The addresses that were not known. */
struct lookup {
    struct known_module *known;
    struct file_address *addresses; /* array */
    uint32_t *ids;                  /* array, beside it */
};

static void remember(void *context, size_t index, const struct named_frame *frames, size_t count)
{
    const struct lookup *lookup = context;
    struct known_module *known = lookup->known;
    known->spans[lookup->ids[index]] = (struct span){arrlenu(known->frames), count, true};
    for (size_t i = 0; i < count; i++) {
        struct named_frame frame = frames[i];
        frame.name = keep_text(known, frame.name);
        frame.system_name = keep_text(known, frame.system_name);
        frame.aliases = keep_text(known, frame.aliases);
        frame.file = keep_text(known, frame.file);
        arrput(known->frames, frame);
    }
}

/* False if the names are not final. */
static bool learn(struct name_cache *cache, struct lookup *lookup,
                  const struct debug_search *search)
{
    struct known_module *known = lookup->known;
    if (!known->worker.process.pid)
        known->worker_started_at = clock_now();
    bool is_final = name_batch_with(&known->worker, known->module, search, lookup->addresses,
                                    arrlenu(lookup->ids), remember, lookup);
    cache->lookups += arrlenu(lookup->ids);
    if (!cache->idle_time || name_cache_stats(cache).workers > MOST_WORKERS)
        parse_worker_stop(&known->worker);
    return is_final;
}

void name_cache_expect(struct name_cache *cache, struct module *module,
                       const struct debug_search *search)
{
    struct known_module *known = find_module(cache, module);
    if (known->worker.process.pid)
        return;
    name_batch_start_early(&known->worker, module, search);
    known->worker_started_at = clock_now();
}

void name_cache_find(struct name_cache *cache, struct module *module,
                     const struct debug_search *search, const struct file_address *addresses,
                     size_t count, name_receiver *receive, void *context)
{
    if (!cache) {
        name_batch(module, search, addresses, count, receive, context);
        return;
    }
    struct known_module *known = find_module(cache, module);
    known->used_at = clock_now();
    SCOPED(pointer_free) uint32_t *ids = memory_allocate(count, sizeof *ids);
    struct lookup lookup = {.known = known};
    for (size_t i = 0; i < count; i++) {
        ids[i] = interner_add(&known->addresses, &addresses[i], sizeof addresses[i]);
        if (ids[i] == arrlenu(known->spans))
            arrput(known->spans, (struct span){0});
        if (known->spans[ids[i]].is_asked_for)
            continue;
        known->spans[ids[i]].is_asked_for = true;
        arrput(lookup.addresses, addresses[i]);
        arrput(lookup.ids, ids[i]);
    }
    size_t final_frames = arrlenu(known->frames);
    bool is_final = !lookup.ids || learn(cache, &lookup, search);
    for (size_t i = 0; i < count; i++)
        receive(context, i, known->frames + known->spans[ids[i]].start, known->spans[ids[i]].count);
    if (!is_final) {
        array_each(id, lookup.ids)
            known->spans[*id].is_asked_for = false;
        arrsetlen(known->frames, final_frames);
    }
    arrfree(lookup.addresses);
    arrfree(lookup.ids);
}

const char *name_cache_variable(struct name_cache *cache, struct module *module,
                                const struct debug_search *search, struct file_address address)
{
    struct known_module *known = find_module(cache, module);
    known->used_at = clock_now();
    uint32_t id = interner_add(&known->data_addresses, &address, sizeof address);
    if (id < arrlenu(known->variables))
        return known->variables[id];
    if (!cache->variables || cache->variables_module != module) {
        variables_release(&cache->variables);
        cache->variables = variables_create(module, search);
        cache->variables_module = module;
    }
    cache->lookups++;
    SCOPED(pointer_free) char *name = variables_name_at(cache->variables, address);
    arrput(known->variables, keep_text(known, name));
    return arrlast(known->variables);
}

static int latest_first(const void *left, const void *right)
{
    const struct known_module *a = left, *b = right;
    return COMPARE(b->used_at, a->used_at);
}

void name_cache_sweep(struct name_cache *cache)
{
    int64_t now = clock_now();
    size_t kept = 0, frames = 0;
    variables_release(&cache->variables);
    cache->variables = NULL;
    array_sort(cache->modules, latest_first);
    array_each(known, cache->modules) {
        /* Even a busy worker goes: it holds old copies of our memory, and files that may be
         * deleted. */
        if (now - known->worker_started_at >= WORKER_LIFE_FACTOR * cache->idle_time)
            parse_worker_stop(&known->worker);
        size_t size =
            MAX(arrlenu(known->frames), arrlenu(known->spans)) + arrlenu(known->variables);
        bool is_idle = known->used_at < cache->swept_at && now - known->used_at >= cache->idle_time;
        if (is_idle || kept == MOST_MODULES || frames + size > MOST_FRAMES) {
            forget(known);
        } else {
            frames += size;
            cache->modules[kept++] = *known;
        }
    }
    arrsetlen(cache->modules, kept);
    cache->swept_at = now;
}
