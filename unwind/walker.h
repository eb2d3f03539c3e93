/* The walk itself: a pure function of registers, stack bytes and a source of rules.
 * A walker is a plain value, so a copy can try out a continuation and be thrown away. */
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

struct walker walker_start(struct code_map code, const struct snapshot *snapshot,
                           struct rule_source rules, struct walk_frame *frames);

/* Adds the frame that the registers describe, and its callers. After WALK_UNKNOWN_REGISTER the
 * registers are still those of the last frame. */
enum walk_end walker_run(struct walker *walker);

/* Goes on after WALK_UNKNOWN_REGISTER, with a value for the register. */
enum walk_end walker_resume(struct walker *walker, unsigned number, uint64_t value);

struct code_place walker_frame_place(const struct walker *walker, size_t index);

/* Whether each frame from `first` on makes a call that can lead to the one before it. */
bool walker_frames_are_linked(const struct walker *walker, size_t first, bool *crossed_signal);
