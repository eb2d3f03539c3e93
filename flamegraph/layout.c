#include "flamegraph/layout.h"

#include <string.h>

#include "base/array.h"

/* A distinct stack. */
struct item {
    const uint32_t *entries;
    uint32_t depth;
    uint32_t key; /* the rank of its frame in the row being split, or 0 if it has ended */
    double total, running, waiting;
};

/* A box whose callees are still to be found among its items. */
struct part {
    struct box box;
    struct item *begin, *end;
};

struct splitter {
    const uint32_t *ranks; /* by frame */
    double min_weight;
    struct part *pending; /* array, used as a stack: real ones are too deep for recursion */
    struct layout layout;
};

static int compare_names(const void *left, const void *right, void *context)
{
    const struct view_frame *frames = context;
    return strcmp(frames[*(const uint32_t *)left].name, frames[*(const uint32_t *)right].name);
}

/* Each frame's place in order of name, from 1. */
static uint32_t *rank_frames(const struct view *view)
{
    size_t count = arrlenu(view->frames);
    SCOPED(pointer_free) uint32_t *order = memory_allocate(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_names, view->frames);
    uint32_t *ranks = memory_allocate(count, sizeof *ranks);
    for (uint32_t i = 0; i < count; i++)
        ranks[order[i]] = i + 1;
    return ranks;
}

static struct item *gather_items(const struct view *view)
{
    struct item *items = memory_allocate(interner_count(&view->stacks), sizeof *items);
    for (size_t i = 0; i < arrlenu(view->sample_stacks); i++) {
        const struct profile_sample *sample = &view->profile->samples[i];
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        struct item *item = &items[view->sample_stacks[i]];
        item->entries = stack.entries;
        item->depth = (uint32_t)stack.depth;
        item->total += sample->weight;
        item->running += sample->labels.state == STATE_RUNNING ? sample->weight : 0;
        item->waiting += sample->labels.state == STATE_WAITING ? sample->weight : 0;
    }
    return items;
}

static int compare_keys(const void *left, const void *right)
{
    return COMPARE(((const struct item *)left)->key, ((const struct item *)right)->key);
}

static void sort_by_callee(const struct part *part, const uint32_t *ranks)
{
    uint32_t row = part->box.depth;
    bool sorted = true;
    for (struct item *item = part->begin; item < part->end; item++) {
        item->key = row < item->depth ? ranks[view_entry_frame(item->entries[row])] : 0;
        sorted &= item == part->begin || item[-1].key <= item->key;
    }
    if (!sorted)
        qsort(part->begin, (size_t)(part->end - part->begin), sizeof *part->begin, compare_keys);
}

/* The run of items that ends at `end` and shares one key. */
static struct part last_run(const struct item *begin, struct item *end)
{
    struct part run = {.begin = end, .end = end};
    while (run.begin > begin && run.begin[-1].key == end[-1].key) {
        run.begin--;
        run.box.total += run.begin->total;
        run.box.running += run.begin->running;
        run.box.waiting += run.begin->waiting;
    }
    return run;
}

/* Goes from right to left, so that the leftmost callee is the next to be taken. */
static void split(struct splitter *splitter, struct part part)
{
    sort_by_callee(&part, splitter->ranks);
    double edge = part.box.start + part.box.total;
    while (part.end > part.begin) {
        struct part callee = last_run(part.begin, part.end);
        part.end = callee.begin;
        edge -= callee.box.total;
        if (callee.begin->key == 0) {
            part.box.self = callee.box.total;
        } else if (callee.box.total < splitter->min_weight) {
            splitter->layout.pruned = true;
        } else {
            callee.box.frame = view_entry_frame(callee.begin->entries[part.box.depth]);
            callee.box.depth = part.box.depth + 1;
            callee.box.start = edge > part.box.start ? edge : part.box.start;
            arrput(splitter->pending, callee);
        }
    }
    arrput(splitter->layout.boxes, part.box);
}

/* Also drops the boxes that are now too narrow. */
static void raise_minimum(struct splitter *splitter, double min_weight)
{
    splitter->min_weight = min_weight;
    size_t kept = 0;
    array_each(box, splitter->layout.boxes)
        if (box->total >= min_weight)
            splitter->layout.boxes[kept++] = *box;
    splitter->layout.pruned |= kept < arrlenu(splitter->layout.boxes);
    arrsetlen(splitter->layout.boxes, kept);
}

struct layout layout_build(const struct view *view, double min_share, size_t budget)
{
    SCOPED(pointer_free) struct item *items = gather_items(view);
    SCOPED(pointer_free) uint32_t *ranks = rank_frames(view);
    struct part root = last_run(items, items + interner_count(&view->stacks));
    double must_keep = root.box.total * min_share;

    struct splitter splitter = {.ranks = ranks};
    split(&splitter, root);
    while (arrlenu(splitter.pending) > 0) {
        struct part part = arrpop(splitter.pending);
        if (part.box.total >= splitter.min_weight)
            split(&splitter, part);
        else
            splitter.layout.pruned = true;
        if (arrlenu(splitter.layout.boxes) > budget && splitter.min_weight < must_keep)
            raise_minimum(&splitter,
                          splitter.min_weight > 0 ? splitter.min_weight * 2 : must_keep / 64);
    }
    arrfree(splitter.pending);
    return splitter.layout;
}

void layout_clear(struct layout *layout)
{
    arrfree(layout->boxes);
}
