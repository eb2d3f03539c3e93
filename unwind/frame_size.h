/* How far fp lies above sp at one place in a function that keeps a frame pointer, found by
 * following every path through the function's code. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define FRAME_SIZE_UNBOUNDED UINT32_MAX

/* The two are equal for a fixed frame, near for a realigned one, and `most` is unbounded after
 * alloca() or where the code tells nothing. */
struct frame_size {
    uint32_t least, most;
};

/* The size before the instruction that holds byte `offset` runs. `code` is untrusted. */
struct frame_size frame_size_at(const unsigned char *code, size_t size, size_t offset);
