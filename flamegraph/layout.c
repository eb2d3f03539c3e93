#include "flamegraph/layout.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "flamegraph/stack_partition.h"
#include "profile/wait_times.h"

enum { LISTED_WAITS = 4 };

/* A box whose callees are still to be found. */
struct part {
    struct box box;
    struct stack_range range;
};

struct splitter {
    struct layout *layout;
    struct stack_partition partition;
    const double *widths; /* by sample */
    bool has_details;     /* whether samples have states or earlier counts to add up */
    double min_width;
    struct part *pending; /* array, used as a stack: call stacks are too deep for recursion */
};

static void splitter_clear(struct splitter *splitter)
{
    stack_partition_clear(&splitter->partition);
    arrfree(splitter->pending);
}

static struct part measure(const struct splitter *splitter, struct stack_range range)
{
    struct box box = {.frame = range.frame, .depth = range.depth};
    for (const struct stack_item *item = range.begin; item < range.end; item++) {
        box.total += splitter->widths[item->sample];
        if (stack_item_is_inlined(&range, item))
            box.inlined += splitter->widths[item->sample];
    }
    return (struct part){box, range};
}

static void add_details(struct splitter *splitter, struct part *part)
{
    const double *before = splitter->partition.options->before;
    struct box *box = &part->box;
    struct wait_times times = {0};
    for (const struct stack_item *item = part->range.begin; item < part->range.end; item++) {
        const struct profile_sample *sample =
            &splitter->partition.view->profile->samples[item->sample];
        double waiting = sample->labels.state == STATE_WAITING ? sample->weight : 0;
        box->before += before ? before[item->sample] : 0;
        box->running += sample->labels.state == STATE_RUNNING ? sample->weight : 0;
        box->waiting += waiting;
        times.weights[sample->labels.wait] += waiting;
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
    stack_partition_split(&splitter->partition, &part.range);
    double edge = part.box.start + part.box.total;
    for (size_t i = arrlenu(splitter->partition.callees); i-- > 0;) {
        struct part callee = measure(splitter, splitter->partition.callees[i]);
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

static void add_present(struct layout *layout, const struct view *view,
                        const struct flamegraph_options *options, double min_share)
{
    const struct profile *profile = view->profile;
    size_t count = arrlenu(profile->samples);
    SCOPED(pointer_free) double *weights = memory_allocate(count, sizeof *weights);
    for (size_t i = 0; i < count; i++)
        weights[i] = profile->samples[i].weight;
    SCOPED(splitter_clear)
    struct splitter splitter = {
        .layout = layout,
        .partition = stack_partition_start(view, options, options->sorts_lines, NULL),
        .widths = weights,
        .has_details = options->before || !view_lacks_labels(profile),
    };
    struct part root = measure(&splitter, splitter.partition.root);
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
    size_t count = arrlenu(view->sample_stacks);
    SCOPED(pointer_free) double *widths = memory_allocate(count, sizeof *widths);
    for (size_t i = 0; i < count; i++)
        widths[i] = options->before[i] * (all.total > 0 ? all.total / all.before : 1);
    SCOPED(splitter_clear)
    struct splitter splitter = {
        .layout = layout,
        .partition = stack_partition_start(view, options, options->sorts_lines, has_vanished),
        .widths = widths,
        .has_details = true,
    };
    struct part root = measure(&splitter, splitter.partition.root);
    if (!(root.box.total > 0))
        return;
    root.box.has_vanished = true;
    root.box.start =
        all.total > 0 ? all.total + (all.total + root.box.total) * LAYOUT_VANISHED_GAP : 0;
    layout->extent = root.box.start + root.box.total;
    splitter.min_width = layout->extent * min_share;
    split_all(&splitter, root);
}

struct layout layout_build(const struct view *view, const struct flamegraph_options *options,
                           double min_share)
{
    struct layout layout = {0};
    interner_add(&layout.wait_texts, "", 0);
    add_present(&layout, view, options, min_share);
    if (options->draws_vanished && options->before)
        add_vanished(&layout, view, options, min_share);
    return layout;
}

void layout_clear(struct layout *layout)
{
    arrfree(layout->boxes);
    interner_clear(&layout->wait_texts);
}
