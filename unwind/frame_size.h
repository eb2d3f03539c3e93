/* How far fp lies above sp at one place in a function that keeps a frame pointer, found by
 * following every path through the function's code. */
#pragma once

#include "symbolize/code_reader.h"
#include "symbolize/elf/function_ranges.h"

enum { FUNCTION_SIZE_LIMIT = 256 << 10 }; /* larger functions are not analysed */

#define FRAME_SIZE_UNBOUNDED UINT32_MAX

/* The two are equal for a fixed frame, near for a realigned one, and `most` is unbounded after
 * alloca() or where the code tells nothing. */
struct frame_size {
    uint32_t least, most;
};

/* The size before the instruction that holds `address` runs. The code is untrusted. */
struct frame_size frame_size_at(struct code_reader *code, struct function_range function,
                                struct file_address address);
