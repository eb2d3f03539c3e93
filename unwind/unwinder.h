/* Turns a snapshot into frames, after the thread has been released. It keeps each module's unwind
 * table and a cache of rules, and never touches a process. Use it from one thread. */
#pragma once

#include "base/scope.h"
#include "profile/labels.h"
#include "symbolize/elf/module.h"
#include "unwind/snapshot.h"

enum { UNWIND_MAX_DEPTH = 32768 };

/* An executable mapping of a process. */
struct code_region {
    uint64_t start, end;
    struct load_bias bias;
    struct module *module; /* never NULL: anonymous code has a module with only a path */
};

/* Sorted by address, with no overlaps. */
struct code_map {
    const struct code_region *regions;
    size_t count;
};

struct walk_frame {
    /* The pc in the top frame and in one that a signal interrupted; else the return address less
     * one, which lies inside the call. */
    uint64_t address;
    uint64_t sp;
    uint32_t region; /* its position in the code map */
    bool is_caller;  /* `address` comes from a return address */
};

/* What the walk knew on reaching a frame. */
struct frame_state {
    struct registers registers;
    bool interrupted; /* else it is in a call, and only preserved registers are its own */
};

struct walk {
    const struct walk_frame *frames; /* leaf first; borrowed until the next walk */
    size_t depth;                    /* 0 if the pc itself is in no known code */
    enum walk_end end;

    /* With WALK_UNREADABLE: the address that was wanted, so that more can be copied next time. */
    uint64_t missing_address;
    /* The pc or a return address was in no region: the code map may be out of date. */
    bool met_unknown_code;
    /* A register was unknown and could not be worked out, however the walk then ended. */
    bool lacks_register;
};

struct unwinder;

struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *unwinder);
DECLARE_OWNED(unwinder);

/* Retains each module that it meets until it is destroyed. */
struct walk unwinder_walk(struct unwinder *unwinder, struct code_map code,
                          const struct snapshot *snapshot);

/* Makes later walks fill in `states`, beside their frames. It has room for UNWIND_MAX_DEPTH. */
void unwinder_keep_states(struct unwinder *unwinder, struct frame_state *states);

/* Whether the pc is in code with no rule, where the walk is more exact with the snapshot's `code`.
 */
bool unwinder_wants_code(struct unwinder *unwinder, struct code_map code, uint64_t pc);

struct unwinder_counts {
    uint64_t rule_lookups, rule_misses;
};
struct unwinder_counts unwinder_counts(const struct unwinder *unwinder);
