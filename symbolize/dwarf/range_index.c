#include "symbolize/dwarf/range_index.h"

#include "base/sorted.h"

/* Far above real files. A corrupt one can give one long list of ranges to every entry. */
enum { MOST_RANGES = 1 << 23, MOST_OVERLAPS = 4096 };

struct indexed_range {
    uint64_t start, end;
    uint32_t id;
    uint32_t overlapped; /* one more than the position of the last earlier range that overlaps */
};

bool range_index_put(struct range_index *index, uint64_t start, uint64_t end, uint32_t id,
                     struct module_code code)
{
    if (!start || start >= end || start < code.start.value || end > code.end.value ||
        arrlenu(index->ranges) == MOST_RANGES)
        return false;
    arrput(index->ranges, ((struct indexed_range){.start = start, .end = end, .id = id}));
    return true;
}

struct file_address range_index_add(struct range_index *index, Dwarf_Die *die, uint32_t id,
                                    struct module_code code)
{
    struct file_address first = {0};
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    ptrdiff_t next = 0;
    while (arrlenu(index->ranges) < MOST_RANGES &&
           (next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
        if (range_index_put(index, start, end, id, code) && !first.value)
            first.value = start;
    }
    return first;
}

static int outer_first(const void *left_range, const void *right_range)
{
    const struct indexed_range *left = left_range;
    const struct indexed_range *right = right_range;
    return COMPARE(left->start, right->start) ?: COMPARE(right->end, left->end);
}

void range_index_sort(struct range_index *index)
{
    array_sort(index->ranges, outer_first);
    array_each(range, index->ranges) {
        uint32_t link = (uint32_t)(range - index->ranges);
        while (link && index->ranges[link - 1].end <= range->start)
            link = index->ranges[link - 1].overlapped;
        range->overlapped = link;
    }
}

bool range_index_find(const struct range_index *index, struct file_address address, uint32_t *id)
{
    const struct indexed_range *range = array_last_up_to(index->ranges, start, address.value);
    bool found = false;
    for (int step = 0; range && step < MOST_OVERLAPS; step++) {
        if (address.value < range->end && (!found || range->id > *id)) {
            *id = range->id;
            found = true;
        }
        range = range->overlapped ? &index->ranges[range->overlapped - 1] : NULL;
    }
    return found;
}

void range_index_clear(struct range_index *index)
{
    arrfree(index->ranges);
}
