/* A thread at one instant: its registers and a copy of its stack. The bytes are borrowed. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "arch/registers.h"

/* The stack under sp comes first. Others are those that a signal or a runtime switched from. */
enum { SNAPSHOT_MAX_RANGES = 8 };

enum { SNAPSHOT_CODE_SIZE = 256 }; /* enough to reach the end of a prologue or an epilogue */

struct snapshot_range {
    uint64_t start;
    size_t size;
    const unsigned char *bytes;
};

/* The goroutine that a thread on Go's system stack works for. One of the ranges has its stack. */
struct snapshot_goroutine {
    uint64_t address; /* of its g; 0 if there is none */
    uint64_t saved_sp, stack_high;
    bool is_thread_stale; /* what was known of the thread no longer holds */
};

struct snapshot {
    struct registers registers;
    struct snapshot_range ranges[SNAPSHOT_MAX_RANGES];
    size_t range_count;
    struct snapshot_range code; /* from the pc on; empty unless unwinder_wants_code() */
    struct snapshot_goroutine goroutine;
    bool has_all_stacks; /* a walk has shown that no other can be had */
};

/* False unless all `size` bytes were copied. */
static inline bool snapshot_read(const struct snapshot *snapshot, uint64_t address, void *bytes,
                                 size_t size)
{
    for (size_t i = 0; i < snapshot->range_count; i++) {
        const struct snapshot_range *range = &snapshot->ranges[i];
        uint64_t offset = address - range->start;
        if (offset < range->size && size <= range->size - offset) {
            memcpy(bytes, range->bytes + offset, size);
            return true;
        }
    }
    return false;
}
