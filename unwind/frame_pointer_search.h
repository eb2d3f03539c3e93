/* Finds the frame pointer of a thread that was not stopped, where a frame needs it and no callee
 * saved it. The function's code gives bounds on how far fp lies above sp. A candidate within them
 * must have a return address above it, after a call that can lead to this function. */
#pragma once

#include "unwind/walker.h"

/* Goes on with a walk that ended with WALK_UNKNOWN_REGISTER, and whose rules have a cache. Unless
 * exactly one answer fits, the walk keeps its frames and ends so again, or with WALK_UNREADABLE if
 * more of the stack might decide it. */
enum walk_end frame_pointer_search_resume(struct walker *walker);
