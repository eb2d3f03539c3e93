#include "flamegraph/strands.h"

#include "base/array.h"

struct strands strands_gather(const struct view *view, const struct flamegraph_options *options,
                              bool sorts_lines, const bool *chosen)
{
    size_t count = arrlenu(view->sample_stacks);
    struct strand *all = memory_allocate(2 * count, sizeof *all), *end = all;
    for (uint32_t i = 0; i < count; i++) {
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        if (!chosen || chosen[i])
            *end++ = (struct strand){
                .entries = stack.entries, .depth = (uint32_t)stack.depth, .sample = i};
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

/* By name a frame's piles are neighbours. As lines, "f 1", "f.cold 1" and "f;g 1" are in order,
 * which parts them. */
static const char *ending_of(const struct strands *strands, uint32_t pile)
{
    static const char *const endings[2][2] = {{"\1", "\2"}, {" 1", ";"}};
    return endings[strands->sorts_lines][(pile - 1) % 2];
}

/* As strcmp() would compare the names with their endings. */
static int compare_piles(const void *left, const void *right, void *context)
{
    const struct strands *strands = context;
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    if (!first || !second)
        return COMPARE(first, second);
    const char *a = strands->view->frames[frame_of(first)].name;
    const char *b = strands->view->frames[frame_of(second)].name;
    const char *after_a = ending_of(strands, first), *after_b = ending_of(strands, second);
    for (;; a++, b++) {
        if (!*a && after_a)
            a = TAKE(after_a);
        if (!*b && after_b)
            b = TAKE(after_b);
        if (*a != *b || !*a)
            return (unsigned char)*a - (unsigned char)*b;
    }
}

/* Gives whether all are of one pile. This loop does little else, so that its reads overlap. */
static bool read_callees(const struct bundle *bundle, bool reverse)
{
    uint32_t row = bundle->depth, any = 0, all = UINT32_MAX;
    for (struct strand *strand = bundle->begin, *end = bundle->end; strand < end; strand++) {
        uint32_t depth = strand->depth, entry = STRAND_ENDED, pile = 0;
        if (row < depth) {
            entry = strand->entries[reverse ? depth - 1 - row : row];
            pile = 1 + 2 * view_entry_frame(entry) + (row + 1 < depth);
        }
        strand->entry = entry;
        strand->pile = pile;
        any |= pile;
        all &= pile;
    }
    return any == all;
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
    uint32_t *piles = strands->piles;
    const struct strand *begin = bundle->begin, *end = bundle->end;
    array_clear(strands->used_piles);
    for (const struct strand *strand = begin; strand < end; strand++)
        if (piles[strand->pile]++ == 0)
            arrput(strands->used_piles, strand->pile);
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
        add_callee(strands, (struct bundle){sorted + start, sorted + taken, frame_of(*pile),
                                            bundle->depth + 1});
    }
    for (const struct strand *strand = begin; strand < end; strand++)
        sorted[piles[strand->pile]++] = *strand;
    array_each(pile, strands->used_piles)
        piles[*pile] = 0;
}

void strands_split(struct strands *strands, const struct bundle *bundle)
{
    struct strand *begin = bundle->begin, *end = bundle->end;
    uint32_t depth = bundle->depth + 1;
    array_clear(strands->callees);
    if (read_callees(bundle, strands->options->reverse))
        add_callee(strands, (struct bundle){begin, end, frame_of(begin->pile), depth});
    else if (strands->options->flamechart)
        for (struct strand *strand = begin; strand < end; strand++)
            add_callee(strands, (struct bundle){strand, strand + 1, frame_of(strand->pile), depth});
    else
        sort_callees(strands, bundle);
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
