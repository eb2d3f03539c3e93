#include "unwind/code_cache.h"

#include "base/array.h"
#include "base/id_index.h"
#include "symbolize/code_shape.h"
#include "unwind/inferred_rule.h"

/* A miss costs as much as a thousand hits, so a few hot keys must be able to share a set. */
enum { WAYS = 4, RULE_SETS = 16384, ANALYSIS_SETS = 4096 };

/* Rules are looked up for every frame, so they have a table of their own, with small entries. */
struct cached_rule {
    struct code_place key;
    struct unwind_rule rule;
};

enum analysis { RULE_AT_PC, RULE_AFTER_CALL, PRECEDES_RETURN, CALL_LINK, FRAME_SIZE };

struct cached_analysis {
    struct analysis_key {
        struct code_place place, callee;
        uint64_t analysis; /* as wide as the rest: keys are compared as bytes */
    } key;
    union analysis_result {
        struct unwind_rule rule; /* never a row */
        bool precedes_return;
        enum call_link link;
        struct frame_size frame_size;
    } result;
};

struct open_module {
    struct module *module;
    struct cfi *cfi;
};

struct code_cache {
    struct cached_rule rules[RULE_SETS][WAYS];
    struct cached_analysis analyses[ANALYSIS_SETS][WAYS];
    struct open_module *modules; /* array */
    struct code_cache_counts counts;
};

/* A set is WAYS entries, newest first. Each starts with its key, which is zero if it is unused. */
static inline const void *set_find(const void *set, size_t entry_size, const void *key,
                                   size_t key_size)
{
#pragma GCC unroll 4
    for (size_t way = 0; way < WAYS; way++) {
        const char *entry = (const char *)set + way * entry_size;
        if (memcmp(entry, key, key_size) == 0)
            return entry;
    }
    return NULL;
}

/* Drops the oldest entry. */
static void set_insert(void *set, const void *entry, size_t entry_size)
{
    memmove((char *)set + entry_size, set, (WAYS - 1) * entry_size);
    memcpy(set, entry, entry_size);
}

static uint64_t hash_place(struct code_place place)
{
    return hash_pair((uintptr_t)place.module, place.address.value);
}

struct code_cache *code_cache_create(void)
{
    return NEW(struct code_cache);
}

void code_cache_destroy(struct code_cache *cache)
{
    for (size_t set = 0; set < RULE_SETS; set++)
        for (size_t way = 0; way < WAYS && cache->rules[set][way].key.module; way++)
            unwind_rule_clear(&cache->rules[set][way].rule);
    array_each(open, cache->modules) {
        cfi_destroy(open->cfi);
        module_release(open->module);
    }
    arrfree(cache->modules);
    free(cache);
}

static struct cfi *open_cfi(struct code_cache *cache, struct module *module)
{
    array_each(open, cache->modules)
        if (open->module == module)
            return open->cfi;
    struct open_module opened = {module_retain(module), cfi_create(module)};
    arrput(cache->modules, opened);
    return opened.cfi;
}

static struct unwind_rule find_rule(struct cfi *cfi, struct code_place place)
{
    struct unwind_rule rule = cfi_find(cfi, place.address);
    if (rule.kind != RULE_NONE && rule.kind != RULE_COMPACT)
        return rule;
    switch (code_shape_libc_stub(place.module, place.address)) {
    case STUB_ROOT:
        return (struct unwind_rule){.kind = RULE_ROOT};
    case STUB_BEFORE_ROOT:
        return (struct unwind_rule){.kind = RULE_BEFORE_ROOT};
    case STUB_CLONE:
        return (struct unwind_rule){RULE_CLONE, REGISTER_SP, .cfa_offset = WORD_SIZE};
    case STUB_SIGNAL_RETURN:
        return unwind_rule_for_signal_frame();
    case STUB_NONE:
        break;
    }
    /* The dynamic loader's and musl's entry code have no CFI. */
    if (rule.kind == RULE_NONE && code_shape_is_entry(place.module, place.address))
        rule.kind = RULE_ROOT;
    return rule;
}

/* Not inlined, so that a hit has no registers to save. */
__attribute__((noinline)) static const struct unwind_rule *
add_rule(struct code_cache *cache, struct cached_rule *set, struct code_place place)
{
    cache->counts.rule_misses++;
    struct cached_rule entry = {place, find_rule(open_cfi(cache, place.module), place)};
    unwind_rule_clear(&set[WAYS - 1].rule);
    set_insert(set, &entry, sizeof entry);
    return &set->rule;
}

const struct unwind_rule *code_cache_rule(struct code_cache *cache, struct code_place place)
{
    cache->counts.rule_lookups++;
    struct cached_rule *set = cache->rules[hash_place(place) % RULE_SETS];
    const struct cached_rule *entry = set_find(set, sizeof *set, &place, sizeof place);
    return entry ? &entry->rule : add_rule(cache, set, place);
}

static bool precedes_return(struct code_cache *cache, struct code_place place)
{
    const struct unwind_rule *rule = code_cache_rule(cache, place);
    if (unwind_rule_is_signal_frame(rule) || rule->kind == RULE_BEFORE_ROOT)
        return true;
    struct preceding_calls calls;
    if (!code_shape_preceding_calls(place.module, (struct file_address){place.address.value + 1},
                                    &calls))
        return !module_is_readable(place.module);
    return calls.direct || calls.indirect;
}

static enum call_link find_link(struct code_cache *cache, struct cfi *cfi, struct code_place caller,
                                struct code_place callee)
{
    /* A walk adds one to the address of a coroutine's first frame, so try it both ways. */
    struct code_place before = {caller.module, {caller.address.value - 1}};
    if (code_cache_rule(cache, caller)->kind == RULE_BEFORE_ROOT ||
        code_cache_rule(cache, before)->kind == RULE_BEFORE_ROOT)
        return LINK_POSSIBLE;
    enum call_link link = call_link_find(cfi, caller, callee);
    if (link == LINK_IMPOSSIBLE && unwind_rule_is_signal_frame(code_cache_rule(cache, caller)))
        return LINK_POSSIBLE;
    return link;
}

static bool find_function(struct code_cache *cache, struct code_place place,
                          struct function_range *function)
{
    return cfi_find_function(open_cfi(cache, place.module), place.address, function);
}

static struct frame_size find_frame_size(struct code_cache *cache, struct code_place place)
{
    struct code_reader code = {.module = place.module};
    struct function_range function = {0};
    find_function(cache, place, &function);
    return frame_size_at(&code, function, place.address);
}

static union analysis_result analyse(struct code_cache *cache, struct analysis_key key)
{
    struct code_place place = key.place;
    struct cfi *cfi = open_cfi(cache, place.module);
    switch (key.analysis) {
    case PRECEDES_RETURN:
        return (union analysis_result){.precedes_return = precedes_return(cache, place)};
    case CALL_LINK:
        open_cfi(cache, key.callee.module); /* to retain it */
        return (union analysis_result){.link = find_link(cache, cfi, place, key.callee)};
    case FRAME_SIZE:
        return (union analysis_result){.frame_size = find_frame_size(cache, place)};
    default:
        return (union analysis_result){
            inferred_rule_in_module(place.module, place.address, key.analysis == RULE_AFTER_CALL)};
    }
}

static union analysis_result look_up(struct code_cache *cache, struct analysis_key key)
{
    uint64_t hash = hash_pair(hash_place(key.place) + key.analysis, hash_place(key.callee));
    struct cached_analysis *set = cache->analyses[hash % ANALYSIS_SETS];
    const struct cached_analysis *found = set_find(set, sizeof *set, &key, sizeof key);
    if (found)
        return found->result;
    struct cached_analysis entry = {key, analyse(cache, key)};
    set_insert(set, &entry, sizeof entry);
    return entry.result;
}

struct unwind_rule code_cache_inferred_rule(struct code_cache *cache, struct code_place pc,
                                            bool after_call)
{
    if (!module_is_readable(pc.module))
        return (struct unwind_rule){.kind = RULE_NONE};
    struct analysis_key key = {pc, .analysis = after_call ? RULE_AFTER_CALL : RULE_AT_PC};
    return look_up(cache, key).rule;
}

bool code_cache_precedes_return(struct code_cache *cache, struct code_place place)
{
    return look_up(cache, (struct analysis_key){place, .analysis = PRECEDES_RETURN})
        .precedes_return;
}

enum call_link code_cache_link(struct code_cache *cache, struct code_place caller,
                               struct code_place callee)
{
    return look_up(cache, (struct analysis_key){caller, callee, CALL_LINK}).link;
}

bool code_cache_frame_size(struct code_cache *cache, struct code_place place,
                           struct frame_size *size)
{
    struct function_range function;
    if (!find_function(cache, place, &function))
        return false;
    *size = look_up(cache, (struct analysis_key){place, .analysis = FRAME_SIZE}).frame_size;
    return true;
}

bool code_cache_same_function(struct code_cache *cache, struct code_place one,
                              struct code_place other)
{
    struct function_range function;
    return one.module == other.module && find_function(cache, one, &function) &&
           other.address.value >= function.start.value && other.address.value < function.end.value;
}

struct code_cache_counts code_cache_counts(const struct code_cache *cache)
{
    return cache->counts;
}
