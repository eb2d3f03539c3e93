/* Where a process's code lies, and which module each part comes from. */
#pragma once

#include "base/sorted.h"
#include "symbolize/elf/module.h"

/* An executable mapping of a process. */
struct code_region {
    uint64_t start, end;
    struct load_bias bias;
    struct module *module; /* never NULL: anonymous code has a module with only a path */
};

/* Sorted by address, with no overlaps. */
struct code_map {
    const struct code_region *regions;
    size_t count;
};

/* NULL if the address is in no region. */
static inline const struct code_region *code_map_find(struct code_map code, uint64_t address)
{
    const struct code_region *region = sorted_last_up_to(code.regions, code.count, start, address);
    return region && address < region->end ? region : NULL;
}

/* A place in a module, whatever address a process has loaded it at. */
struct code_place {
    struct module *module;
    struct file_address address;
};

static inline struct code_place code_region_place(const struct code_region *region,
                                                  uint64_t address)
{
    return (struct code_place){region->module, address_in_file(address, region->bias)};
}
