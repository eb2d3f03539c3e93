#include "flamegraph/prefix_tree.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "flamegraph/activity.h"

/* About how many bytes each takes in the file. A name is there twice, whole and shortened. */
enum { NODE_COST = 10, STACK_COST = 14, FRAME_COST = 50, NAME_COPIES = 2 };

/* A candidate node, and the stacks that pass through it. */
struct branch {
    struct stack_range range;
    uint32_t parent;
    bool is_inlined;
    bool is_only_callee; /* then it takes over its parent's stacks, and adds none */
    uint64_t size;       /* its share now plus its share before; the largest are kept */
};

struct builder {
    const struct view *view;
    const struct flamegraph_options *options;
    struct prefix_tree tree;
    struct stack_partition *partition;
    struct branch *pending; /* array */
    uint64_t *sizes;        /* by sample */
    uint64_t *sums; /* by position among the partition's items: the sizes of those before it */
    bool *is_frame_counted; /* by frame */
    uint32_t *group_marks;  /* by group: the last node whose cost included it */
    size_t cost;
};

static void builder_clear(struct builder *builder)
{
    arrfree(builder->pending);
    free(builder->sizes);
    free(builder->sums);
    free(builder->is_frame_counted);
    free(builder->group_marks);
}

static double before_of(const struct builder *builder, size_t sample)
{
    return builder->options->before ? builder->options->before[sample] : 0;
}

static int by_labels(const void *left, const void *right, void *profile)
{
    const struct prefix_group *a = left, *b = right;
    return strcmp(profile_string(profile, a->thread), profile_string(profile, b->thread)) ?: COMPARE(a->state, b->state) ?: COMPARE(a->wait, b->wait);
}

/* Numbers the groups in the order of their labels, so that the order of samples doesn't matter. */
static void number_groups(struct builder *builder)
{
    const struct profile *profile = builder->view->profile;
    SCOPED(interner_clear) struct interner seen = {0};
    struct prefix_group *groups = NULL;
    uint32_t id = 0;
    for (size_t i = 0; i < arrlenu(profile->samples); i++) {
        const struct labels *labels = &profile->samples[i].labels;
        struct activity activity = activity_of(builder->view, labels);
        struct prefix_group group = {labels->thread, activity.state, activity.wait};
        if (!groups || memcmp(&group, &groups[id], sizeof group) != 0)
            id = interner_add(&seen, &group, sizeof group);
        if (id == arrlenu(groups))
            arrput(groups, group);
        builder->tree.places[i].group = id;
    }
    size_t count = arrlenu(groups);
    if (groups)
        qsort_r(groups, count, sizeof *groups, by_labels, (void *)profile);
    SCOPED(pointer_free) uint32_t *ranks = memory_allocate(count, sizeof *ranks);
    for (uint32_t i = 0; i < count; i++)
        ranks[interner_add(&seen, &groups[i], sizeof *groups)] = i;
    for (size_t i = 0; i < arrlenu(profile->samples); i++)
        builder->tree.places[i].group = ranks[builder->tree.places[i].group];
    builder->tree.groups = groups;
    builder->group_marks = memory_allocate(count, sizeof *builder->group_marks);
}

/* A share in fixed point, with the total between 2^60 and 2^61. Sizes often tie. Floating-point
 * sums would break ties by rounding, which depends on the order of the samples; integers add
 * exactly. */
static uint64_t size_of(double weight, double total)
{
    return total > 0 ? (uint64_t)fmin(ceil(ldexp(weight, 60 - ilogb(total))), 0x1p61) : 0;
}

static void size_samples(struct builder *builder)
{
    const struct profile_sample *samples = builder->view->profile->samples;
    double total = 0, before = 0;
    for (size_t i = 0; i < arrlenu(samples); i++) {
        total += samples[i].weight;
        before += before_of(builder, i);
    }
    for (size_t i = 0; i < arrlenu(samples); i++)
        builder->sizes[i] =
            size_of(samples[i].weight, total) + size_of(before_of(builder, i), before);
    for (size_t i = 0; i < arrlenu(samples); i++)
        builder->sums[i + 1] =
            builder->sums[i] + builder->sizes[builder->partition->items[i].sample];
}

static struct branch measure(const struct builder *builder, struct stack_range range,
                             uint32_t parent)
{
    const struct stack_partition *partition = builder->partition;
    const uint64_t *sums = builder->sums + (range.begin - partition->items);
    size_t count = (size_t)(range.end - range.begin);
    uint64_t size = sums[count] - sums[0], inlined = 0;
    if (stack_partition_may_be_inlined(partition, &range))
        for (size_t i = 0; i < count; i++)
            if (stack_partition_entry(partition, &range.begin[i], range.depth - 1) & VIEW_INLINED)
                inlined += sums[i + 1] - sums[i];
    return (struct branch){.range = range,
                           .parent = parent,
                           .is_inlined = inlined > size / 2,
                           .is_only_callee = arrlenu(builder->partition->callees) == 1,
                           .size = size};
}

static size_t count_groups(struct builder *builder, const struct stack_range *range, uint32_t node)
{
    size_t count = 0, most = arrlenu(builder->tree.groups);
    if (most == 1)
        return 1;
    for (const struct stack_item *item = range->begin; item < range->end && count < most; item++) {
        uint32_t *mark = &builder->group_marks[builder->tree.places[item->sample].group];
        count += *mark != node;
        *mark = node;
    }
    return count;
}

size_t prefix_tree_frame_cost(const struct view_frame *frame)
{
    return FRAME_COST + NAME_COPIES * strlen(frame->name);
}

static void add_cost(struct builder *builder, const struct branch *branch, uint32_t node)
{
    uint32_t frame = branch->range.frame;
    builder->cost += NODE_COST;
    if (!builder->is_frame_counted[frame])
        builder->cost += prefix_tree_frame_cost(&builder->view->frames[frame]);
    builder->is_frame_counted[frame] = true;
    if (!branch->is_only_callee)
        builder->cost += STACK_COST * count_groups(builder, &branch->range, node);
}

/* Drops the branch: its samples end at its parent. */
static void leave(struct builder *builder, const struct branch *branch)
{
    const struct stack_range *range = &branch->range;
    builder->tree.is_cut |= range->frame != STACK_ENDED && branch->size > 0;
    for (const struct stack_item *item = range->begin; item < range->end; item++) {
        builder->tree.places[item->sample].node = branch->parent;
        builder->tree.places[item->sample].flags = range->frame == STACK_ENDED ? 0 : PREFIX_CUT;
    }
}

static void keep(struct builder *builder, const struct branch *branch)
{
    uint32_t node = (uint32_t)arrlenu(builder->tree.nodes);
    arrput(builder->tree.nodes,
           ((struct prefix_node){branch->parent, branch->is_inlined, branch->range}));
    if (node > 0)
        add_cost(builder, branch, node);
    stack_partition_split(builder->partition, &branch->range, false);
    array_each(range, builder->partition->callees) {
        struct branch callee = measure(builder, *range, node);
        if (range->frame != STACK_ENDED && callee.size > 0)
            arrput(builder->pending, callee);
        else
            leave(builder, &callee);
    }
}

/* Each round keeps the branches within a factor of two of the heaviest that is left. */
static void grow(struct builder *builder, size_t budget)
{
    while (arrlenu(builder->pending) > 0) {
        uint64_t least = 0;
        array_each(branch, builder->pending)
            least = MAX(least, branch->size / 2);
        struct branch *lighter = NULL;
        while (arrlenu(builder->pending) > 0) {
            struct branch branch = arrpop(builder->pending);
            if (builder->cost >= budget)
                leave(builder, &branch);
            else if (branch.size >= least)
                keep(builder, &branch);
            else
                arrput(lighter, branch);
        }
        arrfree(builder->pending);
        builder->pending = lighter;
    }
}

/* The samples' positions, sorted by node. A flame chart's stay in their order. */
static uint32_t *order_samples(const struct builder *builder)
{
    size_t count = arrlenu(builder->view->sample_stacks), nodes = arrlenu(builder->tree.nodes);
    SCOPED(pointer_free) uint32_t *starts = memory_allocate(nodes + 1, sizeof *starts);
    for (size_t i = 0; i < count; i++)
        starts[builder->tree.places[i].node + 1]++;
    for (size_t node = 1; node < nodes; node++)
        starts[node] += starts[node - 1];
    uint32_t *order = memory_allocate(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[builder->options->flamechart ? i : starts[builder->tree.places[i].node]++] = i;
    return order;
}

static int by_group(const void *left, const void *right)
{
    const struct prefix_place *a = left, *b = right;
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->flags, b->flags);
}

/* Merges the consecutive samples of one node into a stack for each group and set of flags. Returns
 * the position of the next node's first sample. */
static size_t gather_node(struct builder *builder, const uint32_t *order, size_t i,
                          uint32_t *latest)
{
    const struct profile_sample *samples = builder->view->profile->samples;
    struct prefix_tree *tree = &builder->tree;
    size_t first = arrlenu(tree->stacks);
    for (; i < arrlenu(samples); i++) {
        struct prefix_place place = builder->tree.places[order[i]];
        if (builder->sizes[order[i]] == 0)
            continue;
        if (first < arrlenu(tree->stacks) && place.node != tree->stacks[first].place.node)
            break;
        uint32_t *count = &latest[place.group * PREFIX_FLAG_SETS + place.flags];
        if (*count <= first) {
            arrput(tree->stacks, ((struct prefix_stack){.place = place}));
            *count = (uint32_t)arrlenu(tree->stacks);
        }
        tree->stacks[*count - 1].weight += samples[order[i]].weight;
        tree->stacks[*count - 1].before += before_of(builder, order[i]);
    }
    if (!builder->options->flamechart && arrlenu(tree->stacks) > first + 1)
        qsort(tree->stacks + first, arrlenu(tree->stacks) - first, sizeof *tree->stacks, by_group);
    return i;
}

static void gather_stacks(struct builder *builder)
{
    size_t count = arrlenu(builder->view->sample_stacks);
    SCOPED(pointer_free) bool *has_vanished = stack_partition_find_vanished(builder->view);
    for (size_t i = 0; i < count; i++)
        builder->tree.places[i].flags |= has_vanished[i] ? PREFIX_VANISHED : 0;
    SCOPED(pointer_free) uint32_t *order = order_samples(builder);
    SCOPED(pointer_free) /* by group and flags: the last such stack, counted from 1 */
    uint32_t *latest =
        memory_allocate(arrlenu(builder->tree.groups) * PREFIX_FLAG_SETS, sizeof *latest);
    for (size_t i = 0; i < count;)
        i = gather_node(builder, order, i, latest);
}

struct prefix_tree prefix_tree_build(struct stack_partition *partition, size_t budget)
{
    const struct view *view = partition->view;
    size_t count = arrlenu(view->sample_stacks);
    SCOPED(builder_clear)
    struct builder builder = {
        .view = view,
        .options = partition->options,
        .partition = partition,
        .sums = memory_allocate(count + 1, sizeof(uint64_t)),
        .sizes = memory_allocate(count, sizeof(uint64_t)),
        .tree.places = memory_allocate(count, sizeof(struct prefix_place)),
        .is_frame_counted = memory_allocate(arrlenu(view->frames), sizeof(bool)),
    };
    number_groups(&builder);
    size_samples(&builder);
    keep(&builder, &(struct branch){.range = partition->root});
    grow(&builder, budget);
    gather_stacks(&builder);
    return builder.tree;
}

void prefix_tree_clear(struct prefix_tree *tree)
{
    arrfree(tree->nodes);
    arrfree(tree->stacks);
    arrfree(tree->groups);
    free(tree->places);
}

static int by_place(const void *left, const void *right)
{
    const struct prefix_place *a = left, *b = right;
    return COMPARE(a->node, b->node) ?: by_group(a, b);
}

const struct prefix_stack *prefix_tree_stack_of(const struct prefix_tree *tree, size_t sample)
{
    return array_find(tree->stacks, &tree->places[sample], by_place);
}
