/* The index of a DWARF package (.debug_cu_index), which says where each split unit has its share of
 * each section. It may be DWARF 5's or GNU's version 2, and is untrusted. */
#pragma once

#include "base/span.h"

enum package_section {
    PACKAGE_INFO,
    PACKAGE_ABBREVIATIONS,
    PACKAGE_STRING_OFFSETS,
    PACKAGE_LOCATIONS,      /* before DWARF 5 */
    PACKAGE_LOCATION_LISTS, /* from then on, as is the next */
    PACKAGE_RANGE_LISTS,
    PACKAGE_SECTION_COUNT
};

/* Not checked against its section's size. */
struct package_share {
    uint32_t offset, size;
};

/* False if the index has no unit with this id, or is damaged. A share that it lacks is empty. */
bool package_index_find(struct span index, uint64_t id,
                        struct package_share shares[static PACKAGE_SECTION_COUNT]);
