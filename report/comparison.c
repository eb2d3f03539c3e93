#include "report/comparison.h"

#include <math.h>
#include <string.h>

#include "base/array.h"

/* The share of a function that has no samples. */
static struct estimate absent_from(const struct blocks *blocks)
{
    return blocks_share(blocks, (const double[MOST_JOINED_BLOCKS]){0});
}

static struct comparison_side describe(const struct profile *profile, const struct blocks *blocks)
{
    struct comparison_side side = {.samples = profile_count_of(profile, blocks->total),
                                   .time = profile->period ? blocks->total : NAN};
    if (blocks->total <= 0)
        side.untestable = "has no samples to compare";
    else if (!blocks->width)
        side.untestable = "does not say when its samples were taken; record to a .pb.gz file";
    else if (isnan(absent_from(blocks).variance))
        side.untestable = "has samples in too few blocks of time; record for longer";
    return side;
}

static void mark_significant(struct change *changes)
{
    size_t count = arrlenu(changes);
    SCOPED(pointer_free) double *chances = memory_allocate(count, sizeof *chances);
    SCOPED(pointer_free) bool *marks = memory_allocate(count, sizeof *marks);
    for (size_t i = 0; i < count; i++)
        chances[i] = estimate_compare(changes[i].total[BEFORE], changes[i].total[AFTER]);
    statistics_mark_significant(chances, count, marks);
    for (size_t i = 0; i < count; i++)
        changes[i].is_significant = marks[i];
}

/* Rounded, so that the last bits of a sum don't decide the order. */
static long size_of(const struct estimate shares[2])
{
    return lround(fabs(change_in(shares)) * 1e9);
}

static int by_importance(const void *left_item, const void *right_item)
{
    const struct change *left = left_item, *right = right_item;
    return COMPARE(right->is_significant, left->is_significant) ?: COMPARE(size_of(right->total), size_of(left->total)) ?: COMPARE(size_of(right->self), size_of(left->self)) ?: strcmp(left->name, right->name);
}

struct comparison comparison_of(const struct view *before, const struct view *after)
{
    const struct view *views[] = {before, after};
    const struct blocks blocks[] = {blocks_of(before->profile), blocks_of(after->profile)};
    const struct estimate absent[] = {absent_from(&blocks[BEFORE]), absent_from(&blocks[AFTER])};
    struct change unseen = {.total = {absent[BEFORE], absent[AFTER]},
                            .self = {absent[BEFORE], absent[AFTER]}};
    struct comparison comparison = {0};
    SCOPED(interner_clear) struct interner names = {0};
    for (int side = BEFORE; side <= AFTER; side++) {
        comparison.sides[side] = describe(views[side]->profile, &blocks[side]);
        SCOPED(array_free)
        struct frame_share *shares = shares_of_frames(views[side], &blocks[side]);
        array_each(share, shares) {
            unseen.name = views[side]->frames[share->frame].name;
            uint32_t id = interner_add(&names, unseen.name, strlen(unseen.name));
            if (id >= arrlenu(comparison.changes))
                arrput(comparison.changes, unseen);
            comparison.changes[id].total[side] = share->total;
            comparison.changes[id].self[side] = share->self;
        }
    }
    mark_significant(comparison.changes);
    array_sort(comparison.changes, by_importance);
    return comparison;
}

void comparison_clear(struct comparison *comparison)
{
    arrfree(comparison->changes);
}

const char *change_presence(const struct change *change)
{
    bool was = change->total[BEFORE].value > 0, is = change->total[AFTER].value > 0;
    if (was == is)
        return NULL;
    return is ? "new" : "vanished";
}
