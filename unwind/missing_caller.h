/* Finds a frame that is missing between two others of one module, from the code alone. */
#pragma once

#include "unwind/call_link.h"

/* If what `caller` calls has just one call that leads to `leaf`, gives its return address; else 0.
 * Only direct calls and jumps are followed. */
struct file_address missing_caller_find(struct cfi *cfi, struct code_place caller,
                                        struct code_place leaf);
