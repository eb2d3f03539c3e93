#include "flamegraph/stack_partition.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"

struct stack_partition stack_partition_start(const struct view *view,
                                             const struct flamegraph_options *options,
                                             bool sorts_lines, const bool *chosen)
{
    size_t count = arrlenu(view->sample_stacks);
    struct stack_item *all = memory_allocate_dense(2 * count * sizeof *all), *end = all;
    for (uint32_t i = 0; i < count; i++) {
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        if (!chosen || chosen[i])
            *end++ = (struct stack_item){.sample = i, .depth = (uint32_t)stack.depth};
    }
    return (struct stack_partition){
        .root = {.begin = all, .end = end},
        .view = view,
        .options = options,
        .sorts_lines = sorts_lines,
        .halves = {all, all + count},
        .buckets = memory_allocate(1 + 2 * arrlenu(view->frames), sizeof(uint32_t)),
    };
}

/* Bucket 0 is for stacks that have ended. Each frame then has one bucket for the stacks that end in
 * it, and one for those that go on. */
static uint32_t frame_of(uint32_t bucket)
{
    return bucket ? (bucket - 1) / 2 : STACK_ENDED;
}

/* What follows the frame's name in a folded line. "f 1", "f.cold 1" and "f;g 1" sort in that order,
 * so another frame can come between a frame's two buckets. */
static const char *ending_of(uint32_t bucket)
{
    return (bucket - 1) % 2 ? ";" : " 1";
}

/* By name; or for lines, as strcmp() would compare the names with their endings. */
static int compare_buckets(const void *left, const void *right, void *context)
{
    const struct stack_partition *partition = context;
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    if (!first || !second || frame_of(first) == frame_of(second))
        return COMPARE(first, second);
    const char *a = partition->view->frames[frame_of(first)].name;
    const char *b = partition->view->frames[frame_of(second)].name;
    if (!partition->sorts_lines)
        return strcmp(a, b);
    const char *after_a = ending_of(first), *after_b = ending_of(second);
    for (;; a++, b++) {
        if (!*a && after_a)
            a = TAKE(after_a);
        if (!*b && after_b)
            b = TAKE(after_b);
        if (*a != *b || !*a)
            return (unsigned char)*a - (unsigned char)*b;
    }
}

static uint32_t bucket_of(const struct stack_item *item, uint32_t row)
{
    uint32_t frame = view_entry_frame(item->cached[row % STACK_ITEM_CACHE]);
    return row < item->depth ? 1 + 2 * frame + (row + 1 < item->depth) : 0;
}

/* Copies each stack's next few frames into its item. */
static void fill_caches(const struct stack_partition *partition, const struct stack_range *range)
{
    const struct view *view = partition->view;
    bool reverse = partition->options->reverse;
    for (struct stack_item *item = range->begin; item < range->end; item++) {
        const uint32_t *entries = view_stack(view, view->sample_stacks[item->sample]).entries;
        uint32_t end = MIN(item->depth, range->depth + STACK_ITEM_CACHE);
        for (uint32_t row = range->depth; row < end; row++)
            item->cached[row - range->depth] = entries[reverse ? item->depth - 1 - row : row];
    }
}

/* Neighbours with the same frame are one callee. */
static void add_callee(struct stack_partition *partition, struct stack_range callee)
{
    if (arrlenu(partition->callees) > 0 && arrlast(partition->callees).frame == callee.frame)
        arrlast(partition->callees).end = callee.end;
    else
        arrput(partition->callees, callee);
}

/* A stable counting sort, so that only the distinct callees are compared. */
static void sort_callees(struct stack_partition *partition, const struct stack_range *range)
{
    uint32_t *buckets = partition->buckets, row = range->depth;
    const struct stack_item *begin = range->begin, *end = range->end;
    array_clear(partition->used_buckets);
    for (const struct stack_item *item = begin; item < end; item++)
        if (buckets[bucket_of(item, row)]++ == 0)
            arrput(partition->used_buckets, bucket_of(item, row));
    if (partition->used_buckets)
        qsort_r(partition->used_buckets, arrlenu(partition->used_buckets),
                sizeof *partition->used_buckets, compare_buckets, partition);

    bool half = begin >= partition->halves[1];
    struct stack_item *sorted = partition->halves[!half] + (begin - partition->halves[half]);
    uint32_t taken = 0;
    array_each(bucket, partition->used_buckets) {
        uint32_t start = taken;
        taken += buckets[*bucket];
        buckets[*bucket] = start;
        add_callee(partition, (struct stack_range){sorted + start, sorted + taken,
                                                   frame_of(*bucket), row + 1});
    }
    for (const struct stack_item *item = begin; item < end; item++)
        sorted[buckets[bucket_of(item, row)]++] = *item;
    array_each(bucket, partition->used_buckets)
        buckets[*bucket] = 0;
}

void stack_partition_split(struct stack_partition *partition, const struct stack_range *range)
{
    uint32_t row = range->depth;
    if (row % STACK_ITEM_CACHE == 0)
        fill_caches(partition, range);
    array_clear(partition->callees);
    for (struct stack_item *begin = range->begin, *end = begin; begin < range->end; begin = end) {
        uint32_t bucket = bucket_of(begin, row);
        while (end < range->end && bucket_of(end, row) == bucket)
            end++;
        add_callee(partition, (struct stack_range){begin, end, frame_of(bucket), row + 1});
        uint32_t next = end < range->end ? bucket_of(end, row) : bucket;
        if (next != bucket && !partition->options->flamechart &&
            compare_buckets(&bucket, &next, partition) > 0) {
            array_clear(partition->callees);
            sort_callees(partition, range);
            return;
        }
    }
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
    arrfree(partition->used_buckets);
    free(partition->halves[0]);
    free(partition->buckets);
}
