/* All that the unwinder asks about modules' code, remembered in a bounded amount of memory. It
 * retains each module that it is asked about, so a module's address is a lasting key. */
#pragma once

#include "unwind/call_graph.h"
#include "unwind/call_link.h"
#include "unwind/frame_size.h"

struct code_cache;
struct debug_search;

/* Files are parsed by a proxy, unless we are in a worker and have opened them. */
struct code_cache *code_cache_create(bool is_in_worker);
void code_cache_destroy(struct code_cache *cache);

/* See unwinder_set_search() and unwinder_add_debug_file(). */
void code_cache_set_search(struct code_cache *cache, const struct debug_search *search);
void code_cache_add_debug_file(struct code_cache *cache, struct module *module, int fd);

/* From the module's tables, or for a libc stub or entry code, from its bytes. Never NULL. Borrowed
 * until the next use of the cache. */
const struct unwind_rule *code_cache_rule(struct code_cache *cache, struct code_place place);

/* See inferred_rule_in_module(). */
struct unwind_rule code_cache_inferred_rule(struct code_cache *cache, struct code_place pc,
                                            bool after_call);

/* Whether code can return to the byte after `place`. True if the module can't be read. */
bool code_cache_precedes_return(struct code_cache *cache, struct code_place place);

/* See call_link_find(). Signal handlers and coroutines, which no call starts, are allowed for. */
enum call_link code_cache_link(struct code_cache *cache, struct code_place caller,
                               struct code_place callee);

/* See call_graph.h and linkage_export(). */
struct direct_call code_cache_call_at(struct code_cache *cache, struct code_place caller);
struct direct_call code_cache_call_from(struct code_cache *cache, struct code_place function,
                                        unsigned number);
struct exits code_cache_exits(struct code_cache *cache, struct code_place function);
struct file_address code_cache_export(struct code_cache *cache, struct module *module,
                                      uint32_t name);
bool code_cache_holds(struct code_cache *cache, struct code_place function,
                      struct code_place place);

/* See cfi_find_function(). Empty if none holds the place. */
struct function_range code_cache_function(struct code_cache *cache, struct code_place place);

/* See frame_size_at(). False if no known function holds the place. */
bool code_cache_frame_size(struct code_cache *cache, struct code_place place,
                           struct frame_size *size);

bool code_cache_same_function(struct code_cache *cache, struct code_place one,
                              struct code_place other);

/* See inferred_rule_trampoline_size(). */
uint64_t code_cache_trampoline_size(struct code_cache *cache, struct code_place return_address);

/* For a signal handler. Between these two, all questions are answered from memory, or else with
 * "unknown", and nothing changes. Freezing fails if the handler has interrupted a change. Thawing
 * says whether every answer was known. */
bool code_cache_freeze(struct code_cache *cache);
bool code_cache_thaw(struct code_cache *cache);

/* The last module whose file crashed the proxy or took it too long; or NULL. */
const struct module *code_cache_failed_module(const struct code_cache *cache);

struct code_cache_counts {
    uint64_t rule_lookups, rule_misses;
};
struct code_cache_counts code_cache_counts(const struct code_cache *cache);
