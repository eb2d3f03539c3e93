/* Finds the frame pointer of a thread that was not stopped, where a frame needs it and no callee
 * saved it. docs/unwinding.md gives the method. */
#pragma once

#include "unwind/call_link.h"

/* Goes on with a walk that ended with WALK_UNKNOWN_REGISTER. Unless the evidence leaves one
 * answer, the walk keeps its frames and ends so again, or with WALK_UNREADABLE if more of the
 * stack might decide it. */
enum walk_end recovery_resume(struct walker *walker, struct code_facts *facts);
