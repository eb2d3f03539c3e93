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

/* Where a runtime's symbol is in the process. 0 if the module lacks it, or `region` is NULL. */
static inline uint64_t code_region_symbol(const struct code_region *region,
                                          enum runtime_symbol symbol)
{
    struct file_address address =
        region ? module_runtime_symbol(region->module, symbol).address : (struct file_address){0};
    return address.value ? address_in_process(address, region->bias) : 0;
}

/* A region whose module has the symbol, or NULL. It is the largest, because V8 maps a part of its
 * code a second time, away from its data. */
static inline const struct code_region *code_map_find_runtime(struct code_map code,
                                                              enum runtime_symbol symbol)
{
    const struct code_region *found = NULL;
    for (size_t i = 0; i < code.count; i++) {
        const struct code_region *region = &code.regions[i];
        if (code_region_symbol(region, symbol) &&
            (!found || region->end - region->start > found->end - found->start))
            found = region;
    }
    return found;
}
