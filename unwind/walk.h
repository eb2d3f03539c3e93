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
