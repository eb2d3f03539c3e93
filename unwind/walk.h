/* The result of unwinding one stack. */
#pragma once

#include <stddef.h>

#include "arch/registers.h"
#include "profile/labels.h"

enum { UNWIND_MAX_DEPTH = 32768 };

struct walk_frame {
    /* The pc in the top frame and in one that a signal interrupted; else the return address less
     * one, which lies inside the call. */
    uint64_t address;
    uint64_t sp;
    uint64_t fp;      /* only in code with no CFI, such as a runtime's; else 0 */
    uint32_t region;  /* its position in the code map */
    bool is_caller;   /* `address` comes from a return address */
    bool is_anywhere; /* in the function that starts at `address` */
};

/* What the walk knew on reaching a frame. */
struct frame_state {
    struct registers registers;
    bool interrupted; /* else it is in a call, and only preserved registers are its own */
};

/* The last frame in which Go's runtime may have left a goroutine's stack for the thread's. */
struct go_switch {
    size_t depth;          /* up to and with that frame; 0 if there is none */
    uint64_t likely_gs[3]; /* one of them may point to a g of the thread */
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
    bool lacks_link; /* it was the link register */

    struct go_switch go_switch;
    /* With WALK_UNREADABLE: a rule has led to another stack, or may have. */
    bool has_left_stack;
};

/* The frames up to a switch of stacks by Go's runtime, or else all. */
static inline size_t walk_depth_before_switch(const struct walk *walk)
{
    return walk->go_switch.depth ?: walk->depth;
}
