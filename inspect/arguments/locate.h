/* Finds a parameter's bytes in a thread's registers and its copied stack, or through its callers.
 */
#pragma once

#include "inspect/arguments/sites.h"

struct live_frame {
    const struct site *site;
    const struct code_region *region;
    uint64_t address; /* as in the walk */
    struct frame_state state;
    const struct live_frame *caller; /* or NULL */
    const struct value_memory *memory;
};

/* Both give false unless the value is certain. `function` is one of the frame's site. */
bool locate_value(const struct live_frame *frame, const struct site_function *function,
                  const struct parameter *parameter, union value *value);

/* What the caller passed; the function may have changed it since. */
bool locate_entry_value(const struct live_frame *frame, const struct parameter *parameter,
                        union value *value);
