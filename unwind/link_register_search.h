/* The kernel does not show a blocked thread's link register, which a leaf function need not save.
 * The leaf's caller has saved its own, though, and the call before that address says which function
 * that caller is. The leaf returns to where that function calls it. If there are several such
 * places, the frame stands for the whole function. Either call may go through the PLT. */
#pragma once

#include "unwind/walker.h"

/* Goes on with a walk that ended for lack of the link register. */
enum walk_end link_register_search_resume(struct walker *walker);
