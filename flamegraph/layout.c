#include "flamegraph/layout.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "profile/wait_times.h"

enum { LISTED_WAITS = 4 };

/* Between the two roots, as a share of their widths. */
#define VANISHED_GAP 0.015

#define NO_CALLEE (~VIEW_INLINED)

/* A distinct stack and kind of wait; in a flame chart, a sample. */
struct item {
    const uint32_t *entries;
    uint32_t depth;
    uint32_t entry, key; /* in the row being split, and its rank; NO_CALLEE and 0 if it has ended */
    enum wait_kind wait;
    double total, running, waiting, before;
};

/* A box whose callees are still to be found among its items. */
struct part {
    struct box box;
    struct item *begin, *end;
};

struct splitter {
    const struct flamegraph_options *options;
    const uint32_t *ranks; /* from rank_frames() */
    double min_weight;
    struct part *pending; /* array, used as a stack: real ones are too deep for recursion */
    struct layout layout;
};

static int compare_texts(const void *left, const void *right, void *context)
{
    char **texts = context;
    return strcmp(texts[*(const uint32_t *)left], texts[*(const uint32_t *)right]);
}

/* Two places in the order for each frame: where a stack ends in it, and where it goes on. By name
 * they are neighbours. As lines, "f 1", "f.cold 1" and "f;g 1" are in order, which parts them. */
static uint32_t *rank_frames(const struct view *view, bool sorts_lines)
{
    static const char *const endings[2][2] = {{"\1", "\2"}, {" 1", ";"}};
    size_t count = 2 * arrlenu(view->frames);
    SCOPED(pointer_free) uint32_t *order = memory_allocate(count, sizeof *order);
    SCOPED(pointer_free) char **texts = memory_allocate(count, sizeof *texts);
    for (uint32_t i = 0; i < count; i++) {
        order[i] = i;
        texts[i] = memory_format("%s%s", view->frames[i / 2].name, endings[sorts_lines][i % 2]);
    }
    qsort_r(order, count, sizeof *order, compare_texts, texts);
    uint32_t *ranks = memory_allocate(count, sizeof *ranks);
    for (uint32_t i = 0; i < count; i++) {
        ranks[order[i]] = i + 1;
        free(texts[i]);
    }
    return ranks;
}

static struct item *gather_items(const struct view *view, const struct flamegraph_options *options)
{
    struct item *items = NULL;
    SCOPED(interner_clear) struct interner keys = {0};
    for (size_t i = 0; i < arrlenu(view->sample_stacks); i++) {
        const struct profile_sample *sample = &view->profile->samples[i];
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        const uint32_t key[] = {view->sample_stacks[i], sample->labels.wait};
        uint32_t id = options->flamechart ? (uint32_t)i : interner_add(&keys, key, sizeof key);
        if (id >= arrlenu(items))
            arrput(items, ((struct item){.entries = stack.entries,
                                         .depth = (uint32_t)stack.depth,
                                         .wait = sample->labels.wait}));
        struct item *item = &items[id];
        item->total += sample->weight;
        item->before += options->before ? options->before[i] : 0;
        item->running += sample->labels.state == STATE_RUNNING ? sample->weight : 0;
        item->waiting += sample->labels.state == STATE_WAITING ? sample->weight : 0;
    }
    return items;
}

static int compare_keys(const void *left, const void *right)
{
    return COMPARE(((const struct item *)left)->key, ((const struct item *)right)->key);
}

static void find_callees(const struct splitter *splitter, const struct part *part)
{
    uint32_t row = part->box.depth;
    bool sorted = true;
    for (struct item *item = part->begin; item < part->end; item++) {
        item->entry = NO_CALLEE;
        item->key = 0;
        if (row < item->depth) {
            item->entry = item->entries[splitter->options->reverse ? item->depth - 1 - row : row];
            item->key =
                splitter->ranks[2 * view_entry_frame(item->entry) + (row + 1 < item->depth)];
        }
        sorted &= item == part->begin || item[-1].key <= item->key;
    }
    if (!sorted && !splitter->options->flamechart)
        qsort(part->begin, (size_t)(part->end - part->begin), sizeof *part->begin, compare_keys);
}

/* The run of items that ends at `end` and shares one callee. */
static struct part last_run(const struct item *begin, struct item *end)
{
    struct part run = {.begin = end, .end = end};
    while (run.begin > begin &&
           view_entry_frame(run.begin[-1].entry) == view_entry_frame(end[-1].entry)) {
        run.begin--;
        run.box.total += run.begin->total;
        run.box.inlined += run.begin->entry & VIEW_INLINED ? run.begin->total : 0;
        run.box.before += run.begin->before;
        run.box.running += run.begin->running;
        run.box.waiting += run.begin->waiting;
    }
    return run;
}

static uint32_t describe_waits(struct layout *layout, const struct part *part)
{
    if (part->box.waiting <= 0)
        return 0;
    struct wait_times times = {0};
    for (const struct item *item = part->begin; item < part->end; item++)
        times.weights[item->wait] += item->waiting;
    SCOPED(pointer_free) char *text = wait_times_text(times, LISTED_WAITS);
    return interner_add(&layout->wait_texts, text, strlen(text));
}

/* Goes from right to left, so that the leftmost callee is the next to be taken. */
static void split(struct splitter *splitter, struct part part)
{
    part.box.waits = describe_waits(&splitter->layout, &part);
    find_callees(splitter, &part);
    double edge = part.box.start + part.box.total;
    while (part.end > part.begin) {
        struct part callee = last_run(part.begin, part.end);
        part.end = callee.begin;
        edge -= callee.box.total;
        if (callee.box.total <= 0)
            continue;
        if (callee.begin->key == 0) {
            part.box.self += callee.box.total;
        } else if (callee.box.total < splitter->min_weight) {
            splitter->layout.pruned = true;
        } else {
            callee.box.frame = view_entry_frame(callee.begin->entry);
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

/* The earlier count grows alike, so that shares before and after stay comparable. */
static void widen_root(struct box *root, double extent)
{
    if (extent > root->total)
        root->before *= extent / root->total;
    root->total = extent;
}

static struct layout arrange(const struct view *view, const struct flamegraph_options *options,
                             struct item *items, double min_share, size_t budget)
{
    SCOPED(pointer_free) uint32_t *ranks = rank_frames(view, options->sorts_lines);
    struct part root = items ? last_run(items, items + arrlenu(items)) : (struct part){0};
    double period = view->profile->period ? (double)view->profile->period : 1;
    double extent = root.box.total > 0 ? fmax(root.box.total, options->total * period) : 0;
    double must_keep = extent * min_share;

    struct splitter splitter = {.options = options, .ranks = ranks};
    interner_add(&splitter.layout.wait_texts, "", 0);
    split(&splitter, root);
    widen_root(splitter.layout.boxes, extent);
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
    splitter.layout.extent = extent;
    return splitter.layout;
}

struct layout layout_build(const struct view *view, const struct flamegraph_options *options,
                           double min_share, size_t budget)
{
    SCOPED(array_free) struct item *items = gather_items(view, options);
    return arrange(view, options, items, min_share, budget);
}

void layout_add_vanished(struct layout *layout, const struct view *view,
                         const struct flamegraph_options *options, double min_share, size_t budget)
{
    const struct box all = layout->boxes[0];
    SCOPED(array_free) struct item *items = gather_items(view, options);
    SCOPED(array_free) struct item *vanished = NULL;
    array_each(item, items) {
        if (item->total > 0 || item->before <= 0)
            continue;
        item->total = item->before * (all.total > 0 ? all.total / all.before : 1);
        arrput(vanished, *item);
    }
    if (!vanished)
        return;
    SCOPED(layout_clear) struct layout part = arrange(view, options, vanished, min_share, budget);
    double start = all.total > 0 ? all.total + (all.total + part.extent) * VANISHED_GAP : 0;
    array_each(box, part.boxes) {
        box->start += start;
        box->has_vanished = true;
        arrput(layout->boxes, *box);
    }
    layout->extent = start + part.extent;
    layout->pruned |= part.pruned;
}

void layout_clear(struct layout *layout)
{
    arrfree(layout->boxes);
    interner_clear(&layout->wait_texts);
}
