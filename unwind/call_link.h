/* Whether a call instruction can have led to a given function, perhaps through tail calls. This
 * tells a true return address from one that an earlier call left on the stack. */
#pragma once

#include "unwind/cfi.h"
#include "unwind/code_map.h"

/* In order of strength. */
enum call_link {
    LINK_IMPOSSIBLE,
    LINK_POSSIBLE, /* through a pointer, a PLT stub, a signal, or code that we can't read */
    LINK_DIRECT,   /* by a call, and perhaps jumps, whose targets are all in the code */
};

/* The link from a call whose last byte is at `caller` to the function that holds `callee`. `cfi` is
 * that of the caller's module. */
enum call_link call_link_find(struct cfi *cfi, struct code_place caller, struct code_place callee);
