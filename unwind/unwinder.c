#include "unwind/unwinder.h"

#include "base/memory.h"
#include "unwind/frame_pointer_search.h"
#include "unwind/code_cache.h"

enum { RULE_CACHE_SLOTS = 1 << 16 };

struct unwinder {
    struct rule_cache *rules;
    struct code_facts *facts;
    struct frame_state *states;
    struct walk_frame frames[UNWIND_MAX_DEPTH];
};

struct unwinder *unwinder_create(void)
{
    struct unwinder *unwinder = NEW(struct unwinder);
    unwinder->rules = rule_cache_create(RULE_CACHE_SLOTS);
    unwinder->facts = code_facts_create(rule_cache_source(unwinder->rules));
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    code_facts_destroy(unwinder->facts);
    rule_cache_destroy(unwinder->rules);
    free(unwinder);
}

struct walk unwinder_walk(struct unwinder *unwinder, struct code_map code,
                          const struct snapshot *snapshot)
{
    struct walker walker =
        walker_start(code, snapshot, rule_cache_source(unwinder->rules), unwinder->frames);
    walker.states = unwinder->states;
    enum walk_end end = walker_run(&walker);
    size_t known_depth = walker.depth;
    bool was_stuck = end == WALK_UNKNOWN_REGISTER;
    if (was_stuck)
        end = recovery_resume(&walker, unwinder->facts);
    if (was_stuck && walker.states && walker.depth && walker.depth == known_depth)
        walker.states[known_depth - 1].registers.known &= ~(1U << REGISTER_FP); /* a failed guess */
    bool lacks_register = end == WALK_UNKNOWN_REGISTER ||
                          (was_stuck && end != WALK_ROOT && walker.depth == known_depth);
    return (struct walk){walker.frames,
                         walker.depth,
                         end,
                         end == WALK_UNREADABLE ? walker.missing_address : 0,
                         walker.met_unknown_code,
                         lacks_register};
}

void unwinder_keep_states(struct unwinder *unwinder, struct frame_state *states)
{
    unwinder->states = states;
}

bool unwinder_wants_code(struct unwinder *unwinder, struct code_map code, uint64_t pc)
{
    const struct code_region *region = code_map_find(code, pc);
    struct rule_source rules = rule_cache_source(unwinder->rules);
    return !region ||
           rules.find(rules.context, region->module, address_in_file(pc, region->bias))->kind ==
               RULE_NONE;
}

struct unwinder_counts unwinder_counts(const struct unwinder *unwinder)
{
    struct rule_cache_counts rules = rule_cache_counts(unwinder->rules);
    return (struct unwinder_counts){rules.lookups, rules.misses};
}
