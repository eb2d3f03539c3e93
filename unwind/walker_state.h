/* How far a walk has come. It is a plain value, so a copy can try out a continuation and be thrown
 * away. */
#pragma once

#include "unwind/code_cache.h"
#include "unwind/generated_code.h"

struct rule_source {
    /* code_cache_rule(), or a test's stand-in for it. */
    const struct unwind_rule *(*find)(struct code_cache *cache, struct code_place place);
    struct code_cache *cache; /* NULL if no rules are to be inferred from modules' code */
};

struct walker {
    struct code_map code;
    const struct snapshot *snapshot;
    struct rule_source rules;
    struct walk_frame *frames; /* with room for UNWIND_MAX_DEPTH */

    size_t depth;
    struct registers registers;
    bool interrupted; /* the pc is that of the next instruction to run, not a return address */
    uint64_t missing_address;
    bool met_unknown_code;
    struct frame_state *states;       /* beside `frames`; NULL unless they are wanted */
    struct generated_code *generated; /* or NULL */
    struct go_switch go_switch;
    unsigned switches;        /* how many of Go's have been followed */
    unsigned descents;        /* other switches to a stack that lies lower */
    bool may_have_left_stack; /* at the last step */
    bool lacks_link;          /* the last step failed for want of the link register */
    bool sp_is_least;         /* it may really be higher; see step_by_frame_pointer() */
};
