/* Finds the native frame that runs each Python frame. */
#pragma once

#include "runtime/language_stack.h"
#include "runtime/python/frames.h"
#include "unwind/code_map.h"
#include "unwind/walk.h"

struct python_native_stack {
    const struct walk *walk;
    struct code_map code;
    const struct module *interpreter;
    uint64_t loop_start, loop_size; /* of _PyEval_EvalFrameDefault */
};

/* The first frame from `position` on that is in the evaluation loop; else the walk's depth. */
size_t python_placement_next_loop(const struct python_native_stack *native, size_t position);

/* Sets the positions in `named`, which is beside the copy's frames. `is_partial` says that the copy
 * lacks inner frames. False if the two stacks cannot be of one moment. */
bool python_placement_find(const struct python_native_stack *native, int minor,
                           struct python_copy copy, bool is_partial, struct language_frame *named);
