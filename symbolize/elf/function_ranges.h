/* Where a file's functions start and end, as its unwind tables (.eh_frame and .debug_frame) say.
 * Stripping keeps .eh_frame, so this works with no symbols. */
#pragma once

#include <stdbool.h>

#include "symbolize/elf/address.h"

struct Elf;
struct function_ranges;

/* A larger .debug_frame is not read. Real ones have a few MiB at most. */
enum { LARGEST_DEBUG_FRAME = 32 << 20 };

struct function_range {
    struct file_address start, end; /* `end` is one past the last byte */
};

/* Never fails: what cannot be read, or a NULL `elf`, has no ranges. Keeps no hold on `elf`. */
struct function_ranges *function_ranges_create(struct Elf *elf);
void function_ranges_destroy(struct function_ranges *ranges);

bool function_ranges_find(const struct function_ranges *ranges, struct file_address address,
                          struct function_range *found);
