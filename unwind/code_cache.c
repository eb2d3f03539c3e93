#include "unwind/code_cache.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/change_guard.h"
#include "base/id_index.h"
#include "unwind/analysis_proxy.h"

/* A miss costs as much as a thousand hits, so a few hot keys must be able to share a set. */
enum { WAYS = 4, FIRST_SETS = 64, MOST_RULE_SETS = 16384, MOST_ANSWER_SETS = 4096 };

/* A set is WAYS entries, newest first. Each starts with its key, which is zero if it is unused.
 * A table starts small, since clearing a whole one would cost a short run more than its misses. */
struct table {
    char *entries;
    size_t entry_size;
    size_t sets, most_sets; /* powers of two */
    uint64_t (*hash)(const void *key);
};

/* Rules are looked up for every frame, so they have a table of their own, with small entries. */
struct cached_rule {
    struct code_place key;
    struct unwind_rule rule;
};

struct cached_answer {
    struct code_question key;
    union code_answer answer; /* never a row */
};

/* Samples land on ever new addresses of the same few functions. The latest rules are therefore also
 * kept by their extents, which answers most misses without the proxy. */
enum { RECENT_RULES = 256 };

struct recent_rule {
    const struct module *module;
    struct function_range extent;
    struct unwind_rule rule; /* never a row */
};

struct open_module {
    struct module *module;
    struct cfi *cfi; /* NULL unless it has been read in this process */
};

struct code_cache {
    struct table rules, answers;
    struct recent_rule recent[RECENT_RULES]; /* a ring */
    size_t recent_added;
    struct analysis_proxy *proxy; /* NULL in a worker */
    struct module *fileless;      /* stands for one whose file cannot be had */
    const struct module *failed;  /* the last that the proxy gave up on */
    struct open_module *modules;  /* array */
    struct code_cache_counts counts;
    bool is_frozen, has_lacked_answer;
    struct unwind_rule frozen_answer;
    volatile sig_atomic_t is_changing;
};

static inline void *set_of(const struct table *table, uint64_t hash)
{
    return table->entries + (hash & (table->sets - 1)) * WAYS * table->entry_size;
}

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

static bool is_used(const void *entry)
{
    return ((const struct code_place *)entry)->module;
}

static void table_resize(struct table *table, size_t sets)
{
    struct table old = *table;
    size_t size = sets * WAYS * table->entry_size;
    /* Entries land all over it, and each would otherwise cost a page fault or two. */
    table->entries = memset(memory_allocate_dense(size), 0, size);
    table->sets = sets;
    for (size_t i = old.sets * WAYS; i-- > 0;) {
        const char *entry = old.entries + i * old.entry_size;
        if (is_used(entry))
            set_insert(set_of(table, table->hash(entry)), entry, table->entry_size);
    }
    free(old.entries);
}

/* The set in which to insert `key`. It is full only if the table may grow no more. */
static void *table_make_room(struct table *table, const void *key)
{
    for (;;) {
        char *set = set_of(table, table->hash(key));
        if (table->sets == table->most_sets || !is_used(set + (WAYS - 1) * table->entry_size))
            return set;
        table_resize(table, 2 * table->sets);
    }
}

static uint64_t hash_place(const void *key)
{
    const struct code_place *place = key;
    return hash_pair((uintptr_t)place->module, place->address.value);
}

static uint64_t hash_question(const void *key)
{
    const struct code_question *question = key;
    return hash_pair(hash_place(&question->place) + question->kind,
                     hash_place(&question->callee) + question->detail);
}

struct code_cache *code_cache_create(bool is_in_worker)
{
    struct code_cache *cache = NEW(struct code_cache);
    cache->rules = (struct table){
        .entry_size = sizeof(struct cached_rule), .most_sets = MOST_RULE_SETS, .hash = hash_place};
    cache->answers = (struct table){.entry_size = sizeof(struct cached_answer),
                                    .most_sets = MOST_ANSWER_SETS,
                                    .hash = hash_question};
    table_resize(&cache->rules, FIRST_SETS);
    table_resize(&cache->answers, FIRST_SETS);
    cache->proxy = is_in_worker ? NULL : analysis_proxy_create();
    cache->fileless = module_create(-1, "");
    return cache;
}

void code_cache_destroy(struct code_cache *cache)
{
    struct cached_rule *rules = set_of(&cache->rules, 0);
    for (size_t i = 0; i < cache->rules.sets * WAYS; i++)
        unwind_rule_clear(&rules[i].rule);
    free(cache->rules.entries);
    free(cache->answers.entries);
    if (cache->proxy)
        analysis_proxy_destroy(cache->proxy);
    module_release(cache->fileless);
    array_each(open, cache->modules) {
        cfi_release(&open->cfi);
        module_release(open->module);
    }
    arrfree(cache->modules);
    free(cache);
}

static struct open_module *retain(struct code_cache *cache, struct module *module)
{
    array_each(open, cache->modules)
        if (open->module == module)
            return open;
    arrput(cache->modules, (struct open_module){.module = module_retain(module)});
    return &arrlast(cache->modules);
}

void code_cache_set_search(struct code_cache *cache, const struct debug_search *search)
{
    analysis_proxy_set_search(cache->proxy, search);
}

void code_cache_add_debug_file(struct code_cache *cache, struct module *module, int fd)
{
    struct open_module *open = retain(cache, module);
    open->cfi = open->cfi ?: cfi_create(module);
    cfi_add_debug_file(open->cfi, fd);
}

/* False if the answer is only for now, because the module's mount is hung. */
static bool ask(struct code_cache *cache, struct code_question question, union code_answer *answer)
{
    retain(cache, question.place.module);
    if (question.callee.module)
        retain(cache, question.callee.module);
    enum analysis_result result = ANALYSIS_ANSWERED;
    if (cache->proxy && module_is_readable(question.place.module)) {
        result = analysis_proxy_ask(cache->proxy, question, answer);
        if (result == ANALYSIS_ANSWERED)
            return true;
        if (result == ANALYSIS_FAILED)
            cache->failed = question.place.module;
        question.place.module = cache->fileless;
    }
    struct open_module *open = retain(cache, question.place.module);
    if (!open->cfi)
        open->cfi = cfi_create(open->module);
    *answer = code_analysis_answer(open->cfi, question);
    return result != ANALYSIS_BLOCKED;
}

static bool find_rule(struct code_cache *cache, struct code_place place, struct unwind_rule *rule)
{
    for (size_t i = 0; i < MIN(cache->recent_added, (size_t)RECENT_RULES); i++) {
        const struct recent_rule *recent = &cache->recent[i];
        if (recent->module == place.module && place.address.value >= recent->extent.start.value &&
            place.address.value < recent->extent.end.value) {
            *rule = recent->rule;
            return true;
        }
    }
    cache->has_lacked_answer |= cache->is_frozen;
    if (cache->is_frozen)
        return false;
    cache->counts.rule_misses++;
    union code_answer answer;
    if (!ask(cache, (struct code_question){place, .kind = QUESTION_RULE}, &answer))
        return false;
    if (answer.rule.kind == RULE_COMPACT)
        cache->recent[cache->recent_added++ % RECENT_RULES] =
            (struct recent_rule){place.module, answer.rule_extent, answer.rule};
    *rule = answer.rule;
    return true;
}

/* Not inlined, so that a hit has no registers to save. */
__attribute__((noinline)) static const struct unwind_rule *add_rule(struct code_cache *cache,
                                                                    struct code_place place)
{
    static const struct unwind_rule none = {.kind = RULE_NONE};
    if (cache->is_frozen)
        return find_rule(cache, place, &cache->frozen_answer) ? &cache->frozen_answer : &none;
    CHANGING(&cache->is_changing);
    struct cached_rule entry = {.key = place};
    if (!find_rule(cache, place, &entry.rule))
        return &none;
    struct cached_rule *set = table_make_room(&cache->rules, &place);
    unwind_rule_clear(&set[WAYS - 1].rule);
    set_insert(set, &entry, sizeof entry);
    return &set->rule;
}

const struct unwind_rule *code_cache_rule(struct code_cache *cache, struct code_place place)
{
    cache->counts.rule_lookups++;
    const struct cached_rule *set = set_of(&cache->rules, hash_place(&place));
    const struct cached_rule *entry = set_find(set, sizeof *set, &place, sizeof place);
    return entry ? &entry->rule : add_rule(cache, place);
}

static union code_answer look_up(struct code_cache *cache, struct code_question key)
{
    const struct cached_answer *set = set_of(&cache->answers, hash_question(&key));
    const struct cached_answer *found = set_find(set, sizeof *set, &key, sizeof key);
    if (found)
        return found->answer;
    struct cached_answer entry = {.key = key};
    cache->has_lacked_answer |= cache->is_frozen;
    if (cache->is_frozen)
        return entry.answer;
    CHANGING(&cache->is_changing);
    if (ask(cache, key, &entry.answer))
        set_insert(table_make_room(&cache->answers, &key), &entry, sizeof entry);
    return entry.answer;
}

struct unwind_rule code_cache_inferred_rule(struct code_cache *cache, struct code_place pc,
                                            bool after_call)
{
    if (!module_is_readable(pc.module))
        return (struct unwind_rule){.kind = RULE_NONE};
    struct code_question key = {pc, .kind = after_call ? QUESTION_INFERRED_RULE_AFTER_CALL
                                                       : QUESTION_INFERRED_RULE_AT_PC};
    return look_up(cache, key).rule;
}

bool code_cache_precedes_return(struct code_cache *cache, struct code_place place)
{
    return look_up(cache, (struct code_question){place, .kind = QUESTION_PRECEDES_RETURN}).is_so;
}

enum call_link code_cache_link(struct code_cache *cache, struct code_place caller,
                               struct code_place callee)
{
    return look_up(cache, (struct code_question){caller, callee, .kind = QUESTION_CALL_LINK}).link;
}

struct direct_call code_cache_call_at(struct code_cache *cache, struct code_place caller)
{
    return look_up(cache, (struct code_question){caller, .kind = QUESTION_CALL_AT}).call;
}

struct direct_call code_cache_call_from(struct code_cache *cache, struct code_place function,
                                        unsigned number)
{
    struct code_question key = {function, .kind = QUESTION_CALL_FROM, .detail = number};
    return look_up(cache, key).call;
}

struct exits code_cache_exits(struct code_cache *cache, struct code_place function)
{
    return look_up(cache, (struct code_question){function, .kind = QUESTION_EXITS}).exits;
}

struct file_address code_cache_export(struct code_cache *cache, struct module *module,
                                      uint32_t name)
{
    struct code_question key = {.place.module = module, .kind = QUESTION_EXPORT, .detail = name};
    return look_up(cache, key).export;
}

bool code_cache_holds(struct code_cache *cache, struct code_place function, struct code_place place)
{
    return function.module == place.module &&
           look_up(cache, (struct code_question){function, place, .kind = QUESTION_HOLDS}).is_so;
}

struct function_range code_cache_function(struct code_cache *cache, struct code_place place)
{
    return look_up(cache, (struct code_question){place, .kind = QUESTION_FUNCTION}).function;
}

bool code_cache_frame_size(struct code_cache *cache, struct code_place place,
                           struct frame_size *size)
{
    struct function_range function = code_cache_function(cache, place);
    if (function.start.value == function.end.value)
        return false;
    *size = look_up(cache, (struct code_question){place, .kind = QUESTION_FRAME_SIZE}).frame_size;
    return true;
}

bool code_cache_same_function(struct code_cache *cache, struct code_place one,
                              struct code_place other)
{
    if (one.module != other.module)
        return false;
    struct function_range function = code_cache_function(cache, one);
    return other.address.value >= function.start.value && other.address.value < function.end.value;
}

uint64_t code_cache_trampoline_size(struct code_cache *cache, struct code_place return_address)
{
    return look_up(cache, (struct code_question){return_address, .kind = QUESTION_TRAMPOLINE_SIZE})
        .trampoline_size;
}

bool code_cache_freeze(struct code_cache *cache)
{
    cache->has_lacked_answer = false;
    return cache->is_frozen = !cache->is_changing;
}

bool code_cache_thaw(struct code_cache *cache)
{
    cache->is_frozen = false;
    return !cache->has_lacked_answer;
}

struct code_cache_counts code_cache_counts(const struct code_cache *cache)
{
    return cache->counts;
}

const struct module *code_cache_failed_module(const struct code_cache *cache)
{
    return cache->failed;
}
