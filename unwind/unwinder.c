#include "unwind/unwinder.h"

#include "base/memory.h"
#include "unwind/frame_pointer_search.h"
#include "unwind/link_register_search.h"

struct unwinder {
    struct code_cache *cache;
    struct frame_state *states;
    struct walk_frame frames[UNWIND_MAX_DEPTH];
    struct walk_frame spare_frames[UNWIND_MAX_DEPTH]; /* for a handler that interrupts a walk */
};

static struct unwinder *create(bool is_in_worker)
{
    struct unwinder *unwinder = NEW(struct unwinder);
    unwinder->cache = code_cache_create(is_in_worker);
    return unwinder;
}

struct unwinder *unwinder_create(void)
{
    return create(false);
}

struct unwinder *unwinder_create_in_worker(void)
{
    return create(true);
}

void unwinder_destroy(struct unwinder *unwinder)
{
    code_cache_destroy(unwinder->cache);
    free(unwinder);
}

void unwinder_set_search(struct unwinder *unwinder, const struct debug_search *search)
{
    code_cache_set_search(unwinder->cache, search);
}

void unwinder_add_debug_file(struct unwinder *unwinder, struct module *module, int fd)
{
    code_cache_add_debug_file(unwinder->cache, module, fd);
}

struct walk unwinder_walk(struct unwinder *unwinder, struct code_map code,
                          const struct snapshot *snapshot)
{
    return unwinder_walk_generated(unwinder, code, snapshot, NULL);
}

static enum walk_end search_for_register(struct walker *walker)
{
    return walker->lacks_link ? link_register_search_resume(walker)
                              : frame_pointer_search_resume(walker);
}

struct walk unwinder_walk_generated(struct unwinder *unwinder, struct code_map code,
                                    const struct snapshot *snapshot,
                                    struct generated_code *generated)
{
    struct rule_source rules = {code_cache_rule, unwinder->cache};
    struct walker walker = walker_start(code, snapshot, rules, unwinder->frames);
    walker.states = unwinder->states;
    walker.generated = generated;
    enum walk_end end = walker_run(&walker);
    size_t known_depth = walker.depth;
    bool needed_register = end == WALK_UNKNOWN_REGISTER;
    if (needed_register)
        end = search_for_register(&walker);
    /* A guess at fp that led to no caller must not be reported as its value. */
    if (needed_register && walker.states && walker.depth && walker.depth == known_depth)
        walker.states[known_depth - 1].registers.known &= ~REGISTER_BIT(REGISTER_FP);
    bool lacks_register = end == WALK_UNKNOWN_REGISTER ||
                          (needed_register && end != WALK_ROOT && walker.depth == known_depth);
    return (struct walk){walker.frames,
                         walker.depth,
                         end,
                         end == WALK_UNREADABLE ? walker.missing_address : 0,
                         walker.met_unknown_code,
                         lacks_register,
                         walker.lacks_link,
                         walker.go_switch,
                         walker.may_have_left_stack};
}

bool unwinder_find_missing(struct unwinder *unwinder, struct code_map code,
                           const struct snapshot *snapshot, bool is_in_handler, uint64_t *address)
{
    *address = 0;
    if (is_in_handler && !code_cache_freeze(unwinder->cache))
        return false;
    struct rule_source rules = {code_cache_rule, unwinder->cache};
    struct walker walker = walker_start(code, snapshot, rules,
                                        is_in_handler ? unwinder->spare_frames : unwinder->frames);
    enum walk_end end = walker_run(&walker);
    if (end == WALK_UNKNOWN_REGISTER)
        end = search_for_register(&walker);
    if (end == WALK_UNREADABLE)
        *address = walker.missing_address;
    return !is_in_handler || code_cache_thaw(unwinder->cache);
}

void unwinder_keep_states(struct unwinder *unwinder, struct frame_state *states)
{
    unwinder->states = states;
}

bool unwinder_wants_code(struct unwinder *unwinder, struct code_map code, uint64_t pc)
{
    const struct code_region *region = code_map_find(code, pc);
    return !region ||
           code_cache_rule(unwinder->cache, code_region_place(region, pc))->kind == RULE_NONE;
}

const struct module *unwinder_failed_module(const struct unwinder *unwinder)
{
    return code_cache_failed_module(unwinder->cache);
}

struct unwinder_counts unwinder_counts(const struct unwinder *unwinder)
{
    struct code_cache_counts counts = code_cache_counts(unwinder->cache);
    return (struct unwinder_counts){counts.rule_lookups, counts.rule_misses};
}
