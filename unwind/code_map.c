#include "unwind/code_map.h"

#include "base/sorted.h"

const struct code_region *code_map_find(struct code_map code, uint64_t address)
{
    const struct code_region *region = sorted_last_up_to(code.regions, code.count, start, address);
    return region && address < region->end ? region : NULL;
}
