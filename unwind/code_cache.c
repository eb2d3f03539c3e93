#include "unwind/code_cache.h"

#include "base/array.h"
#include "base/id_index.h"
#include "unwind/bare_code.h"
#include "arch/libc_stubs.h"

/* A miss costs as much as a thousand hits, so a few hot addresses must be able to share a set. */
enum { WAYS = 4 };

struct cached_rule {
    const struct module *module;
    uint64_t address;
    struct unwind_rule rule;
};

struct table {
    struct module *module;
    struct cfi *cfi;
};

struct rule_cache {
    struct cached_rule *slots; /* in sets of WAYS, newest first */
    size_t slot_count;
    struct table *tables; /* array */
    struct derived_rules *derived;
    struct rule_cache_counts counts;
};

struct rule_cache *rule_cache_create(size_t slots)
{
    struct rule_cache *cache = NEW(struct rule_cache);
    cache->slots = memory_allocate(slots, sizeof *cache->slots);
    cache->slot_count = slots;
    cache->derived = derived_rules_create();
    return cache;
}

void rule_cache_destroy(struct rule_cache *cache)
{
    for (size_t i = 0; i < cache->slot_count; i++)
        if (cache->slots[i].module)
            unwind_rule_clear(&cache->slots[i].rule);
    array_each(table, cache->tables) {
        cfi_destroy(table->cfi);
        module_release(table->module);
    }
    arrfree(cache->tables);
    free(cache->slots);
    free(cache->derived);
    free(cache);
}

static struct cfi *open_table(struct rule_cache *cache, struct module *module)
{
    array_each(table, cache->tables)
        if (table->module == module)
            return table->cfi;
    struct table table = {module_retain(module), cfi_create(module)};
    arrput(cache->tables, table);
    return table.cfi;
}

__attribute__((noinline)) static const struct unwind_rule *fill(struct rule_cache *cache,
                                                                struct cached_rule *set,
                                                                struct module *module,
                                                                struct file_address address)
{
    cache->counts.misses++;
    struct cfi *cfi = open_table(cache, module);
    struct unwind_rule rule = cfi_find(cfi, address);
    if (rule.kind == RULE_NONE || rule.kind == RULE_COMPACT) {
        struct unwind_rule stub = libc_stubs_rule(module, address);
        rule = stub.kind == RULE_NONE ? rule : stub;
    }
    if (rule.kind == RULE_NONE)
        rule = bare_code_rule(module, address);
    unwind_rule_clear(&set[WAYS - 1].rule);
    memmove(set + 1, set, (WAYS - 1) * sizeof *set);
    *set = (struct cached_rule){module, address.value, rule};
    return &set->rule;
}

static const struct unwind_rule *find(void *context, struct module *module,
                                      struct file_address address)
{
    struct rule_cache *cache = context;
    cache->counts.lookups++;
    uint64_t hash = hash_pair((uintptr_t)module, address.value);
    struct cached_rule *set = &cache->slots[hash & (cache->slot_count - WAYS)];
    for (size_t way = 0; way < WAYS; way++)
        if (set[way].address == address.value && set[way].module == module)
            return &set[way].rule;
    return fill(cache, set, module, address);
}

struct rule_source rule_cache_source(struct rule_cache *cache)
{
    return (struct rule_source){find, cache, cache->derived};
}

struct rule_cache_counts rule_cache_counts(const struct rule_cache *cache)
{
    return cache->counts;
}
