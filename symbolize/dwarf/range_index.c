#include "symbolize/dwarf/range_index.h"

#include "base/array.h"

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
    return left->start != right->start ? COMPARE(left->start, right->start)
                                       : COMPARE(right->end, left->end);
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
    size_t link = 0;
    for (size_t high = arrlenu(index->ranges); link < high;) {
        size_t middle = link + (high - link) / 2;
        if (index->ranges[middle].start <= address.value)
            link = middle + 1;
        else
            high = middle;
    }
    bool found = false;
    for (int step = 0; link && step < MOST_OVERLAPS; step++) {
        const struct indexed_range *range = &index->ranges[link - 1];
        if (address.value < range->end && (!found || range->id > *id)) {
            *id = range->id;
            found = true;
        }
        link = range->overlapped;
    }
    return found;
}

void range_index_clear(struct range_index *index)
{
    arrfree(index->ranges);
}
