#include "unwind/code_map.h"

const struct code_region *code_map_find(struct code_map code, uint64_t address)
{
    size_t low = 0, high = code.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (address < code.regions[middle].start)
            high = middle;
        else if (address >= code.regions[middle].end)
            low = middle + 1;
        else
            return &code.regions[middle];
    }
    return NULL;
}
