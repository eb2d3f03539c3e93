#include "flamegraph/stack_partition.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"

static uint32_t frame_at(const struct stack_partition *partition, const struct stack_item *item,
                         uint32_t row)
{
    return row < item->depth ? view_entry_frame(stack_partition_entry(partition, item, row))
                             : STACK_ENDED;
}

static uint32_t rank_at(const struct stack_partition *partition, const struct stack_item *item,
                        uint32_t row)
{
    return row < item->depth ? partition->ranks[frame_at(partition, item, row)] : 0;
}

static int by_name(const void *left, const void *right, void *frames)
{
    const struct view_frame *all = frames;
    const struct view_frame *a = &all[*(const uint32_t *)left], *b = &all[*(const uint32_t *)right];
    return strcmp(a->name, b->name) ?: COMPARE(a->role, b->role);
}

static void rank_frames(struct stack_partition *partition)
{
    struct view_frame *frames = partition->view->frames;
    uint32_t count = (uint32_t)arrlenu(frames), *ranked = partition->ranked;
    ranked[0] = STACK_ENDED;
    for (uint32_t frame = 0; frame < count; frame++)
        ranked[frame + 1] = frame;
    qsort_r(ranked + 1, count, sizeof *ranked, by_name, frames);
    for (uint32_t rank = 1; rank <= count; rank++) {
        const char *name = frames[ranked[rank]].name;
        partition->ranks[ranked[rank]] = rank;
        partition->starts_other_name[ranked[rank]] =
            rank < count && strncmp(name, frames[ranked[rank + 1]].name, strlen(name)) == 0;
    }
}

/* The first row, from `row` on, in which the stacks differ or one has ended. */
static uint32_t find_difference(const struct stack_partition *partition, const struct stack_item *a,
                                const struct stack_item *b, uint32_t row)
{
    uint32_t end = MIN(a->depth, b->depth);
    if (partition->options->reverse)
        while (row < end && frame_at(partition, a, row) == frame_at(partition, b, row))
            row++;
    else
        while (row < end && view_entry_frame(a->entries[row] ^ b->entries[row]) == 0)
            row++;
    return row;
}

/* Of two items that were compared with the same earlier one, that with the greater key is first. */
static uint64_t key_of(const struct stack_item *item)
{
    return (uint64_t)item->shared << 32 | ~item->next_rank;
}

/* For items with equal keys. Compares their frames, and makes the later's `shared` and `next_rank`
 * relative to the earlier. */
static bool break_tie(const struct stack_partition *partition, struct stack_item *a,
                      struct stack_item *b)
{
    uint32_t row = find_difference(partition, a, b, a->shared);
    uint32_t in_a = rank_at(partition, a, row), in_b = rank_at(partition, b, row);
    struct stack_item *later = in_a <= in_b ? b : a;
    later->shared = row;
    later->next_rank = MAX(in_a, in_b);
    return later == b;
}

/* An LCP merge sort: it never compares again what two stacks are known to share, and so seldom
 * reads their frames (`make bench ONLY=svg`). `spare` has room for half of the items. */
static void sort_items(const struct stack_partition *partition, struct stack_item *items,
                       size_t count, struct stack_item *spare)
{
    enum { AHEAD = 8 };
    if (count < 2)
        return;
    size_t half = count / 2;
    sort_items(partition, items, half, spare);
    sort_items(partition, items + half, count - half, spare);
    struct stack_item *a = memcpy(spare, items, half * sizeof *items), *b = items + half;
    for (const struct stack_item *end = items + count; a < spare + half && b < end;) {
        if (spare + half - a > AHEAD)
            __builtin_prefetch(a[AHEAD].entries + a[AHEAD].shared);
        if (end - b > AHEAD)
            __builtin_prefetch(b[AHEAD].entries + b[AHEAD].shared);
        bool takes_a = key_of(a) == key_of(b) ? break_tie(partition, a, b) : key_of(a) > key_of(b);
        *items++ = *(takes_a ? a : b);
        a += takes_a;
        b += !takes_a;
    }
    memcpy(items, a, (size_t)(spare + half - a) * sizeof *items);
}

static void add_item(struct stack_partition *partition, struct stack_item *item, uint32_t sample)
{
    const struct view *view = partition->view;
    struct view_stack stack = view_stack(view, view->sample_stacks[sample]);
    *item = (struct stack_item){
        .entries = stack.entries, .sample = sample, .depth = (uint32_t)stack.depth};
    if (partition->options->flamechart && item > partition->items)
        item->shared = find_difference(partition, item - 1, item, 0);
    item->next_rank = rank_at(partition, item, item->shared);
}

static uint32_t *find_skips(const struct stack_item *items, size_t count)
{
    uint32_t *skips = memory_allocate(count, sizeof *skips);
    for (uint32_t i = (uint32_t)count; i-- > 0;) {
        uint32_t next = i + 1;
        while (next < count && items[next].shared >= items[i].shared)
            next = skips[next];
        skips[i] = next;
    }
    return skips;
}

struct stack_partition stack_partition_start(const struct view *view,
                                             const struct flamegraph_options *options,
                                             const bool *chosen)
{
    size_t samples = arrlenu(view->sample_stacks), frames = arrlenu(view->frames), count = 0;
    struct stack_partition partition = {
        .view = view,
        .options = options,
        .items = memory_allocate_dense((samples + samples / 2) * sizeof(struct stack_item)),
        .ranks = memory_allocate(frames, sizeof(uint32_t)),
        .ranked = memory_allocate(frames + 1, sizeof(uint32_t)),
        .starts_other_name = memory_allocate(frames, sizeof(bool)),
        .may_be_inlined = memory_allocate(frames, sizeof(bool)),
    };
    for (size_t i = 0; i < frames; i++)
        partition.may_be_inlined[i] = view->frames[i].may_be_inlined;
    rank_frames(&partition);
    for (uint32_t i = 0; i < samples; i++)
        if (!chosen || chosen[i])
            add_item(&partition, &partition.items[count++], i);
    if (!options->flamechart)
        sort_items(&partition, partition.items, count, partition.items + count);
    partition.skips = find_skips(partition.items, count);
    partition.root = (struct stack_range){.begin = partition.items, .end = partition.items + count};
    return partition;
}

/* What follows the frame's name in the range's first folded line. */
static const char *ending_of(const struct stack_range *range)
{
    return range->begin->depth > range->depth ? ";" : " 1";
}

/* As strcmp() would compare the names with their endings. */
static int by_line(const void *left, const void *right, void *frames)
{
    const struct view_frame *all = frames;
    const struct stack_range *first = left, *second = right;
    const char *a = all[first->frame].name, *after_a = ending_of(first);
    const char *b = all[second->frame].name, *after_b = ending_of(second);
    for (;; a++, b++) {
        if (!*a && after_a)
            a = TAKE(after_a);
        if (!*b && after_b)
            b = TAKE(after_b);
        if (*a != *b || !*a)
            return (unsigned char)*a - (unsigned char)*b;
    }
}

/* "f 1", "f.cold 1" and "f;g 1" sort in that order, so another frame can come between the stacks
 * that end in a callee and those that go on. Makes the two into separate callees. */
static void separate_leaves(struct stack_partition *partition)
{
    for (size_t i = 0, count = arrlenu(partition->callees); i < count; i++) {
        struct stack_range rest = partition->callees[i];
        while (rest.begin < rest.end && rest.begin->depth == rest.depth)
            rest.begin++;
        if (rest.begin > partition->callees[i].begin && rest.begin < rest.end) {
            partition->callees[i].end = rest.begin;
            arrput(partition->callees, rest);
        }
    }
}

/* Neighbours with the same frame are one callee. */
static void join_callees(struct stack_partition *partition)
{
    struct stack_range *callees = partition->callees;
    size_t count = 0;
    array_each(callee, callees) {
        if (count > 0 && callees[count - 1].frame == callee->frame)
            callees[count - 1].end = callee->end;
        else
            callees[count++] = *callee;
    }
    arrsetlen(partition->callees, count);
}

/* The order of lines differs from that of names only where one name starts another. */
static void sort_as_lines(struct stack_partition *partition)
{
    size_t first = partition->callees[0].frame == STACK_ENDED;
    bool may_differ = false;
    for (size_t i = first; i + 1 < arrlenu(partition->callees); i++)
        may_differ |= partition->starts_other_name[partition->callees[i].frame];
    if (!may_differ)
        return;
    separate_leaves(partition);
    qsort_r(partition->callees + first, arrlenu(partition->callees) - first,
            sizeof *partition->callees, by_line, partition->view->frames);
    join_callees(partition);
}

void stack_partition_split(struct stack_partition *partition, const struct stack_range *range,
                           bool sorts_lines)
{
    uint32_t row = range->depth;
    array_clear(partition->callees);
    for (const struct stack_item *begin = range->begin, *end; begin < range->end; begin = end) {
        uint32_t frame = begin->shared == row ? partition->ranked[begin->next_rank]
                                              : frame_at(partition, begin, row);
        end = begin + 1;
        while (end < range->end && frame == STACK_ENDED && end->depth == row)
            end++;
        while (end < range->end && end->shared > row)
            end = MIN(partition->items + partition->skips[end - partition->items], range->end);
        arrput(partition->callees, ((struct stack_range){begin, end, frame, row + 1}));
    }
    if (sorts_lines && arrlenu(partition->callees) > 1 && !partition->options->flamechart)
        sort_as_lines(partition);
}

bool *stack_partition_find_vanished(const struct view *view)
{
    size_t count = arrlenu(view->sample_stacks);
    SCOPED(pointer_free)
    bool *is_present = memory_allocate(interner_count(&view->stacks), sizeof *is_present);
    for (size_t i = 0; i < count; i++)
        is_present[view->sample_stacks[i]] |= view->profile->samples[i].weight > 0;
    bool *has_vanished = memory_allocate(count, sizeof *has_vanished);
    for (size_t i = 0; i < count; i++)
        has_vanished[i] = !is_present[view->sample_stacks[i]];
    return has_vanished;
}

void stack_partition_clear(struct stack_partition *partition)
{
    arrfree(partition->callees);
    free(partition->items);
    free(partition->ranks);
    free(partition->ranked);
    free(partition->starts_other_name);
    free(partition->may_be_inlined);
    free(partition->skips);
}
