#include "flamegraph/layout.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "flamegraph/activity.h"
#include "profile/wait_times.h"

enum { LISTED_WAITS = 4 };

/* A box whose callees are still to be found. */
struct part {
    struct box box;
    struct stack_range range;
};

struct splitter {
    struct layout *layout;
    struct stack_partition *partition;
    double *widths;  /* by position among the partition's items */
    double *sums;    /* likewise, the widths before each; NULL unless they add exactly */
    uint32_t *order; /* positions, in the order in which each range's are added up */
    bool keeps_input_order;
    bool has_details; /* whether samples have states or earlier counts to add up */
    double min_width;
    struct part *pending; /* array, used as a stack: call stacks are too deep for recursion */
};

static void splitter_clear(struct splitter *splitter)
{
    free(splitter->widths);
    free(splitter->sums);
    free(splitter->order);
    arrfree(splitter->pending);
}

static bool are_sums_exact(const struct splitter *splitter, size_t count)
{
    const double *before = splitter->partition->options->before;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double width = splitter->widths[i];
        double earlier = before ? before[splitter->partition->items[i].sample] : 0;
        if (width != floor(width) || earlier != floor(earlier))
            return false;
        sum += width + earlier;
    }
    return sum < 0x1p53;
}

static int by_sample(const void *left, const void *right, void *items)
{
    const struct stack_item *all = items;
    return COMPARE(all[*(const uint32_t *)left].sample, all[*(const uint32_t *)right].sample);
}

/* A sum of fractions depends on its order, which can change a printed digit. So fractions are added
 * in the order of the input, a frame's own weight first. Whole numbers need no such care. */
static void start_order(struct splitter *splitter)
{
    const struct stack_partition *partition = splitter->partition;
    size_t count = (size_t)(partition->root.end - partition->root.begin);
    splitter->order = memory_allocate(count, sizeof *splitter->order);
    for (uint32_t i = 0; i < count; i++)
        splitter->order[i] = i;
    if (are_sums_exact(splitter, count)) {
        splitter->sums = memory_allocate(count + 1, sizeof *splitter->sums);
        for (size_t i = 0; i < count; i++)
            splitter->sums[i + 1] = splitter->sums[i] + splitter->widths[i];
    }
    splitter->keeps_input_order = !partition->options->flamechart && !splitter->sums;
    if (splitter->keeps_input_order)
        qsort_r(splitter->order, count, sizeof *splitter->order, by_sample, partition->items);
}

/* A stable counting sort of the range's part of `order`. Each callee has two buckets: the stacks
 * that end in it, and those that go on. */
static void order_callees(struct splitter *splitter, struct stack_range range)
{
    size_t first = (size_t)(range.begin - splitter->partition->items);
    size_t count = (size_t)(range.end - range.begin);
    SCOPED(pointer_free) uint32_t *old = memory_allocate(3 * count, sizeof *old);
    uint32_t *buckets = old + count, *filled = buckets + count;
    memcpy(old, splitter->order + first, count * sizeof *old);
    array_each(callee, splitter->partition->callees) {
        const struct stack_item *start = callee->begin;
        for (const struct stack_item *item = start; item < callee->end; item++) {
            if (start->depth == callee->depth && item->depth > callee->depth)
                start = item;
            buckets[item - range.begin] = (uint32_t)(start - range.begin);
        }
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t bucket = buckets[old[i] - first];
        splitter->order[first + bucket + filled[bucket]++] = old[i];
    }
}

static struct part measure(const struct splitter *splitter, struct stack_range range)
{
    struct box box = {.frame = range.frame, .depth = range.depth};
    const struct stack_partition *partition = splitter->partition;
    size_t first = (size_t)(range.begin - partition->items);
    size_t count = (size_t)(range.end - range.begin);
    const uint32_t *order = splitter->order + first;
    if (splitter->sums)
        box.total = splitter->sums[first + count] - splitter->sums[first];
    else
        for (size_t i = 0; i < count; i++)
            box.total += splitter->widths[order[i]];
    if (stack_partition_may_be_inlined(partition, &range))
        for (size_t i = 0; i < count; i++)
            if (stack_partition_entry(partition, &partition->items[order[i]], range.depth - 1) &
                VIEW_INLINED)
                box.inlined += splitter->widths[order[i]];
    return (struct part){box, range};
}

static void add_details(struct splitter *splitter, struct part *part)
{
    const double *before = splitter->partition->options->before;
    const struct view *view = splitter->partition->view;
    struct box *box = &part->box;
    struct wait_times times = {0};
    const struct stack_item *items = splitter->partition->items;
    for (ptrdiff_t i = part->range.begin - items; i < part->range.end - items; i++) {
        const struct stack_item *item = &items[splitter->order[i]];
        const struct profile_sample *sample = &view->profile->samples[item->sample];
        struct activity activity = activity_of(view, &sample->labels);
        double waiting = activity.state == STATE_WAITING ? sample->weight : 0;
        box->before += before ? before[item->sample] : 0;
        box->running += activity.state == STATE_RUNNING ? sample->weight : 0;
        box->queued += activity.state == STATE_QUEUED ? sample->weight : 0;
        box->waiting += waiting;
        times.weights[activity.wait] += waiting;
    }
    if (box->waiting <= 0)
        return;
    SCOPED(pointer_free) char *text = wait_times_text(times, LISTED_WAITS);
    box->waits = interner_add(&splitter->layout->wait_texts, text, strlen(text));
}

/* Goes from right to left, so that the leftmost callee is the next to be taken. */
static void split(struct splitter *splitter, struct part part)
{
    if (splitter->has_details)
        add_details(splitter, &part);
    stack_partition_split(splitter->partition, &part.range,
                          splitter->partition->options->sorts_lines);
    if (splitter->keeps_input_order)
        order_callees(splitter, part.range);
    double edge = part.box.start + part.box.total;
    for (size_t i = arrlenu(splitter->partition->callees); i-- > 0;) {
        struct part callee = measure(splitter, splitter->partition->callees[i]);
        edge -= callee.box.total;
        callee.box.start = fmax(edge, part.box.start);
        callee.box.has_vanished = part.box.has_vanished;
        if (callee.box.frame != STACK_ENDED && callee.box.total > 0 &&
            callee.box.total >= splitter->min_width)
            arrput(splitter->pending, callee);
    }
    arrput(splitter->layout->boxes, part.box);
}

static void split_all(struct splitter *splitter, struct part root)
{
    split(splitter, root);
    while (arrlenu(splitter->pending) > 0)
        split(splitter, arrpop(splitter->pending));
}

/* Widens the root for --total. Its earlier count is scaled too, so that shares stay comparable. */
static void widen_root(struct box *root, double extent)
{
    if (extent > root->total)
        root->before *= extent / root->total;
    root->total = extent;
}

static void add_present(struct layout *layout, struct stack_partition *partition, double min_share)
{
    const struct flamegraph_options *options = partition->options;
    const struct profile *profile = partition->view->profile;
    size_t count = arrlenu(profile->samples);
    SCOPED(splitter_clear)
    struct splitter splitter = {
        .layout = layout,
        .partition = partition,
        .widths = memory_allocate(count, sizeof(double)),
        .has_details = options->before || !view_lacks_labels(profile),
    };
    for (size_t i = 0; i < count; i++)
        splitter.widths[i] = profile->samples[partition->items[i].sample].weight;
    start_order(&splitter);
    struct part root = measure(&splitter, splitter.partition->root);
    double period = profile->period ? (double)profile->period : 1;
    layout->extent = root.box.total > 0 ? fmax(root.box.total, options->total * period) : 0;
    splitter.min_width = layout->extent * min_share;
    split_all(&splitter, root);
    widen_root(layout->boxes, layout->extent);
}

static void add_vanished(struct layout *layout, const struct view *view,
                         const struct flamegraph_options *options, double min_share)
{
    const struct box all = layout->boxes[0];
    SCOPED(pointer_free) bool *has_vanished = stack_partition_find_vanished(view);
    SCOPED(stack_partition_clear)
    struct stack_partition partition = stack_partition_start(view, options, has_vanished);
    size_t count = (size_t)(partition.root.end - partition.root.begin);
    SCOPED(splitter_clear)
    struct splitter splitter = {
        .layout = layout,
        .partition = &partition,
        .widths = memory_allocate(count, sizeof(double)),
        .has_details = true,
    };
    double scale = all.total > 0 ? all.total / all.before : 1;
    for (size_t i = 0; i < count; i++)
        splitter.widths[i] = options->before[partition.items[i].sample] * scale;
    start_order(&splitter);
    struct part root = measure(&splitter, splitter.partition->root);
    if (!(root.box.total > 0))
        return;
    root.box.has_vanished = true;
    root.box.start =
        all.total > 0 ? all.total + (all.total + root.box.total) * LAYOUT_VANISHED_GAP : 0;
    layout->extent = root.box.start + root.box.total;
    splitter.min_width = layout->extent * min_share;
    split_all(&splitter, root);
}

struct layout layout_build(struct stack_partition *partition, double min_share)
{
    const struct flamegraph_options *options = partition->options;
    struct layout layout = {0};
    interner_add(&layout.wait_texts, "", 0);
    add_present(&layout, partition, min_share);
    if (options->draws_vanished && options->before)
        add_vanished(&layout, partition->view, options, min_share);
    return layout;
}

void layout_clear(struct layout *layout)
{
    arrfree(layout->boxes);
    interner_clear(&layout->wait_texts);
}
