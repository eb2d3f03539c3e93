#include "flamegraph/stack_partition.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"

enum { BATCH = 32 };

struct strands strands_gather(const struct view *view, const struct flamegraph_options *options,
                              bool sorts_lines, const bool *chosen)
{
    size_t count = arrlenu(view->sample_stacks);
    struct strand *all = memory_allocate_dense(2 * count * sizeof *all), *end = all;
    for (uint32_t i = 0; i < count; i++) {
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        if (!chosen || chosen[i])
            *end++ = (struct strand){.sample = i, .depth = (uint32_t)stack.depth};
    }
    return (struct strands){
        .root = {.begin = all, .end = end},
        .view = view,
        .options = options,
        .sorts_lines = sorts_lines,
        .halves = {all, all + count},
        .piles = memory_allocate(1 + 2 * arrlenu(view->frames), sizeof(uint32_t)),
    };
}

/* A frame has one pile for the stacks that end in it, and one for those that go on. */
static uint32_t frame_of(uint32_t pile)
{
    return pile ? (pile - 1) / 2 : STRAND_ENDED;
}

/* As lines, "f 1", "f.cold 1" and "f;g 1" are in order, which parts a frame's two piles. */
static const char *ending_of(uint32_t pile)
{
    return (pile - 1) % 2 ? ";" : " 1";
}

/* By name; or for lines, as strcmp() would compare the names with their endings. */
static int compare_piles(const void *left, const void *right, void *context)
{
    const struct strands *strands = context;
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    if (!first || !second || frame_of(first) == frame_of(second))
        return COMPARE(first, second);
    const char *a = strands->view->frames[frame_of(first)].name;
    const char *b = strands->view->frames[frame_of(second)].name;
    if (!strands->sorts_lines)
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

static uint32_t pile_of(const struct strand *strand, uint32_t row)
{
    uint32_t frame = view_entry_frame(strand->window[row % STRAND_WINDOW]);
    return row < strand->depth ? 1 + 2 * frame + (row + 1 < strand->depth) : 0;
}

static const uint32_t *entry_in_row(const struct strands *strands, const struct strand *strand,
                                    uint32_t row)
{
    const struct view *view = strands->view;
    const uint32_t *entries = view_stack(view, view->sample_stacks[strand->sample]).entries;
    return entries +
           (strands->options->reverse ? strand->depth - MIN(row + 1, strand->depth) : row);
}

/* In batches, so that the waits for memory overlap. */
static void fill_windows(const struct strands *strands, const struct bundle *bundle)
{
    uint32_t row = bundle->depth;
    for (struct strand *batch = bundle->begin; batch < bundle->end;) {
        const uint32_t *sources[BATCH];
        size_t count = MIN((size_t)(bundle->end - batch), BATCH);
        for (size_t i = 0; i < count; i++) {
            sources[i] = entry_in_row(strands, &batch[i], row);
            __builtin_prefetch(sources[i]);
        }
        for (size_t i = 0; i < count; i++) {
            long rows = MIN(batch[i].depth - row, STRAND_WINDOW);
            if (rows == STRAND_WINDOW && !strands->options->reverse)
                memcpy(batch[i].window, sources[i], sizeof batch[i].window);
            else
                for (long j = 0; j < rows; j++)
                    batch[i].window[j] = sources[i][strands->options->reverse ? -j : j];
        }
        batch += count;
    }
}

/* Neighbours with the same frame are one callee. */
static void add_callee(struct strands *strands, struct bundle callee)
{
    if (arrlenu(strands->callees) > 0 && arrlast(strands->callees).frame == callee.frame)
        arrlast(strands->callees).end = callee.end;
    else
        arrput(strands->callees, callee);
}

/* A counting sort: only the distinct callees are compared, and each keeps its strands' order. */
static void sort_callees(struct strands *strands, const struct bundle *bundle)
{
    uint32_t *piles = strands->piles, row = bundle->depth;
    const struct strand *begin = bundle->begin, *end = bundle->end;
    array_clear(strands->used_piles);
    for (const struct strand *strand = begin; strand < end; strand++)
        if (piles[pile_of(strand, row)]++ == 0)
            arrput(strands->used_piles, pile_of(strand, row));
    if (strands->used_piles)
        qsort_r(strands->used_piles, arrlenu(strands->used_piles), sizeof *strands->used_piles,
                compare_piles, strands);

    bool half = begin >= strands->halves[1];
    struct strand *sorted = strands->halves[!half] + (begin - strands->halves[half]);
    uint32_t taken = 0;
    array_each(pile, strands->used_piles) {
        uint32_t start = taken;
        taken += piles[*pile];
        piles[*pile] = start;
        add_callee(strands,
                   (struct bundle){sorted + start, sorted + taken, frame_of(*pile), row + 1});
    }
    for (const struct strand *strand = begin; strand < end; strand++)
        sorted[piles[pile_of(strand, row)]++] = *strand;
    array_each(pile, strands->used_piles)
        piles[*pile] = 0;
}

void strands_split(struct strands *strands, const struct bundle *bundle)
{
    uint32_t row = bundle->depth;
    if (row % STRAND_WINDOW == 0)
        fill_windows(strands, bundle);
    array_clear(strands->callees);
    for (struct strand *begin = bundle->begin, *end = begin; begin < bundle->end; begin = end) {
        uint32_t pile = pile_of(begin, row);
        while (end < bundle->end && pile_of(end, row) == pile)
            end++;
        add_callee(strands, (struct bundle){begin, end, frame_of(pile), row + 1});
        uint32_t next = end < bundle->end ? pile_of(end, row) : pile;
        if (next != pile && !strands->options->flamechart &&
            compare_piles(&pile, &next, strands) > 0) {
            array_clear(strands->callees);
            sort_callees(strands, bundle);
            return;
        }
    }
}

bool *strands_find_vanished(const struct view *view)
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

void strands_clear(struct strands *strands)
{
    arrfree(strands->callees);
    arrfree(strands->used_piles);
    free(strands->halves[0]);
    free(strands->piles);
}
