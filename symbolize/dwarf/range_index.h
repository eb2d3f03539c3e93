/* Ranges of code from DWARF, which may nest or overlap, each with a number. Zeroed, it is empty. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/elf/module.h"

struct range_index {
    struct indexed_range *ranges; /* array */
};

/* Adds the ranges of `die` that lie in `code`, which leaves out what the linker discarded. Gives
 * the start of the first, or 0 if there are none. */
struct file_address range_index_add(struct range_index *index, Dwarf_Die *die, uint32_t id,
                                    struct module_code code);

/* The same for one range. Gives whether it was added. */
bool range_index_put(struct range_index *index, uint64_t start, uint64_t end, uint32_t id,
                     struct module_code code);

/* Call once, between adding and finding. */
void range_index_sort(struct range_index *index);

/* The highest number among the ranges that hold `address`. */
bool range_index_find(const struct range_index *index, struct file_address address, uint32_t *id);

void range_index_clear(struct range_index *index);
