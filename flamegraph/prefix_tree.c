#include "flamegraph/prefix_tree.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"

/* About how many bytes each takes in the file. A name is there twice, whole and shortened. */
enum { NODE_COST = 10, STACK_COST = 14, FRAME_COST = 50, NAME_COPIES = 2 };

#define ENDED UINT32_MAX

struct item {
    const uint32_t *entries;
    uint32_t depth, sample, group;
    uint32_t entry; /* in the row being split, or ENDED */
    uint64_t size;  /* its claim to be kept, from its shares now and before */
};

/* The items that would go through a node. */
struct branch {
    struct prefix_node node;
    uint32_t depth;
    bool is_only_callee; /* then it takes over its parent's stacks, and adds none */
    struct item *begin, *end;
    uint64_t size;
};

/* The items of one callee, while a branch is being split. */
struct pile {
    uint32_t count, next;
};

struct grower {
    const struct view *view;
    const struct flamegraph_options *options;
    struct prefix_tree tree;
    struct item *items;     /* array */
    struct branch *pending; /* array */
    uint32_t *last_nodes;   /* by sample: the deepest node kept */
    bool *is_whole;         /* by sample: its stack ends at that node */
    bool *is_frame_paid;    /* by frame */
    uint32_t *group_marks;  /* by group: the last node to be charged for it */
    struct item *spare;     /* as long as `items` */
    struct pile *piles;     /* for stacks that end, then by frame */
    uint32_t *used_piles;   /* as long as `piles` */
    size_t cost;
};

static void grower_clear(struct grower *grower)
{
    arrfree(grower->items);
    arrfree(grower->pending);
    free(grower->spare);
    free(grower->piles);
    free(grower->used_piles);
    free(grower->last_nodes);
    free(grower->is_whole);
    free(grower->is_frame_paid);
    free(grower->group_marks);
}

static double before_of(const struct grower *grower, size_t sample)
{
    return grower->options->before ? grower->options->before[sample] : 0;
}

static uint32_t group_of(struct prefix_tree *tree, const struct labels *labels)
{
    struct prefix_group group = {labels->thread, labels->state, labels->wait};
    return interner_add(&tree->groups, &group, sizeof group);
}

static int by_labels(const void *left, const void *right, void *profile)
{
    const struct prefix_group *a = left, *b = right;
    int order = strcmp(profile_string(profile, a->thread), profile_string(profile, b->thread));
    order = order ? order : COMPARE(a->state, b->state);
    return order ? order : COMPARE(a->wait, b->wait);
}

/* By their labels, and not as the samples happen to come. */
static void number_groups(struct grower *grower)
{
    const struct profile *profile = grower->view->profile;
    struct interner *groups = &grower->tree.groups;
    array_each(sample, profile->samples)
        group_of(&grower->tree, &sample->labels);
    SCOPED(array_free) struct prefix_group *sorted = NULL;
    array_each(entry, groups->entries)
        arrput(sorted, *(const struct prefix_group *)entry->bytes);
    if (sorted)
        qsort_r(sorted, arrlenu(sorted), sizeof *sorted, by_labels, (void *)profile);
    interner_clear(groups);
    *groups = (struct interner){0};
    array_each(group, sorted)
        interner_add(groups, group, sizeof *group);
}

/* A share, scaled by 2^60 to 2^61. Sizes often tie, and a sum of fractions would settle a tie by
 * its rounding, which depends on the order of the samples. Whole numbers add up exactly. */
static uint64_t size_of(double weight, double total)
{
    return total > 0 ? (uint64_t)fmin(ceil(ldexp(weight, 60 - ilogb(total))), 0x1p61) : 0;
}

static void gather_items(struct grower *grower)
{
    const struct view *view = grower->view;
    const struct profile_sample *samples = view->profile->samples;
    double total = 0, before = 0;
    for (size_t i = 0; i < arrlenu(view->sample_stacks); i++) {
        total += samples[i].weight;
        before += before_of(grower, i);
    }
    for (uint32_t i = 0; i < arrlenu(view->sample_stacks); i++) {
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        struct item item = {
            .entries = stack.entries,
            .depth = (uint32_t)stack.depth,
            .sample = i,
            .group = group_of(&grower->tree, &samples[i].labels),
            .size = size_of(samples[i].weight, total) + size_of(before_of(grower, i), before),
        };
        arrput(grower->items, item);
    }
}

static bool share_callee(const struct item *left, const struct item *right)
{
    return view_entry_frame(left->entry) == view_entry_frame(right->entry);
}

static struct pile *pile_of(const struct grower *grower, const struct item *item)
{
    return &grower->piles[item->entry == ENDED ? 0 : view_entry_frame(item->entry) + 1];
}

static int by_name(const void *left, const void *right, void *frames)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct view_frame *all = frames;
    return a && b ? strcmp(all[a - 1].name, all[b - 1].name) : COMPARE(a, b);
}

/* Only the distinct callees are sorted, so that the order of the input leaves no trace. */
static void group_by_callee(struct grower *grower, const struct branch *branch)
{
    size_t count = (size_t)(branch->end - branch->begin), distinct = 0;
    const struct item *copy = memcpy(grower->spare, branch->begin, count * sizeof *copy);
    for (size_t i = 0; i < count; i++) {
        struct pile *pile = pile_of(grower, &copy[i]);
        if (pile->count++ == 0)
            grower->used_piles[distinct++] = (uint32_t)(pile - grower->piles);
    }
    qsort_r(grower->used_piles, distinct, sizeof *grower->used_piles, by_name,
            grower->view->frames);
    uint32_t taken = 0;
    for (size_t i = 0; i < distinct; i++) {
        struct pile *pile = &grower->piles[grower->used_piles[i]];
        pile->next = taken;
        taken += pile->count;
        pile->count = 0;
    }
    for (size_t i = 0; i < count; i++)
        branch->begin[pile_of(grower, &copy[i])->next++] = copy[i];
}

static void read_callees(struct grower *grower, const struct branch *branch)
{
    bool are_alike = true;
    for (struct item *item = branch->begin; item < branch->end; item++) {
        uint32_t row = grower->options->reverse ? item->depth - 1 - branch->depth : branch->depth;
        item->entry = branch->depth < item->depth ? item->entries[row] : ENDED;
        are_alike &= share_callee(branch->begin, item);
    }
    if (!are_alike && !grower->options->flamechart)
        group_by_callee(grower, branch);
}

/* The run of items from `begin` that share a frame. */
static struct branch first_callee(const struct branch *caller, struct item *begin)
{
    struct branch run = {.depth = caller->depth + 1, .begin = begin, .end = begin};
    uint64_t inlined = 0;
    for (; run.end < caller->end && share_callee(begin, run.end); run.end++) {
        run.size += run.end->size;
        inlined += run.end->entry & VIEW_INLINED ? run.end->size : 0;
    }
    run.node.frame = view_entry_frame(begin->entry);
    run.node.is_inlined = inlined > run.size / 2;
    run.is_only_callee = begin == caller->begin && run.end == caller->end;
    return run;
}

static void charge(struct grower *grower, const struct branch *branch, uint32_t node)
{
    uint32_t frame = branch->node.frame;
    grower->cost += NODE_COST;
    if (!grower->is_frame_paid[frame])
        grower->cost += FRAME_COST + NAME_COPIES * strlen(grower->view->frames[frame].name);
    grower->is_frame_paid[frame] = true;
    for (struct item *item = branch->begin; item < branch->end && !branch->is_only_callee; item++) {
        grower->cost += grower->group_marks[item->group] == node ? 0 : STACK_COST;
        grower->group_marks[item->group] = node;
    }
}

static void keep(struct grower *grower, const struct branch *branch)
{
    uint32_t node = (uint32_t)arrlenu(grower->tree.nodes);
    arrput(grower->tree.nodes, branch->node);
    if (node > 0)
        charge(grower, branch, node);
    read_callees(grower, branch);
    for (struct item *item = branch->begin; item < branch->end; item++) {
        grower->last_nodes[item->sample] = node;
        grower->is_whole[item->sample] = item->entry == ENDED;
    }
    for (struct item *item = branch->begin; item < branch->end;) {
        struct branch callee = first_callee(branch, item);
        callee.node.parent = node;
        if (item->entry != ENDED && callee.size > 0)
            arrput(grower->pending, callee);
        item = callee.end;
    }
}

/* Each round keeps the branches within a factor of two of the heaviest that is left. */
static void grow(struct grower *grower, size_t budget)
{
    while (arrlenu(grower->pending) > 0 && grower->cost < budget) {
        uint64_t least = 0;
        array_each(branch, grower->pending)
            least = MAX(least, branch->size / 2);
        struct branch *lighter = NULL;
        while (arrlenu(grower->pending) > 0 && grower->cost < budget) {
            struct branch branch = arrpop(grower->pending);
            if (branch.size >= least)
                keep(grower, &branch);
            else
                arrput(lighter, branch);
        }
        arrfree(grower->pending);
        grower->pending = lighter;
    }
}

/* By the view's stack: whether any of its samples has weight. */
static bool *find_present(const struct view *view)
{
    bool *is_present = memory_allocate(interner_count(&view->stacks), sizeof *is_present);
    for (size_t i = 0; i < arrlenu(view->sample_stacks); i++)
        is_present[view->sample_stacks[i]] |= view->profile->samples[i].weight > 0;
    return is_present;
}

static void gather_stacks(struct grower *grower)
{
    const struct view *view = grower->view;
    struct prefix_tree *tree = &grower->tree;
    SCOPED(pointer_free) bool *is_present = find_present(view);
    SCOPED(interner_clear) struct interner keys = {0};
    uint32_t stretch = 0; /* a flame chart joins only neighbours */
    for (size_t i = 0; i < arrlenu(view->sample_stacks); i++) {
        const struct profile_sample *sample = &view->profile->samples[i];
        if (sample->weight <= 0 && before_of(grower, i) <= 0)
            continue;
        struct prefix_stack stack = {
            .node = grower->last_nodes[i],
            .group = group_of(tree, &sample->labels),
            .flags = (grower->is_whole[i] ? 0 : PREFIX_CUT) |
                     (is_present[view->sample_stacks[i]] ? 0 : PREFIX_VANISHED),
        };
        if (grower->options->flamechart && tree->stacks && arrlast(tree->stacks).node != stack.node)
            stretch++;
        const uint32_t key[] = {stack.node, stack.group, stack.flags, stretch};
        uint32_t id = interner_add(&keys, key, sizeof key);
        if (id >= arrlenu(tree->stacks))
            arrput(tree->stacks, stack);
        tree->stacks[id].weight += sample->weight;
        tree->stacks[id].before += before_of(grower, i);
    }
}

static int by_place(const void *left, const void *right)
{
    const struct prefix_stack *a = left, *b = right;
    if (a->node != b->node)
        return COMPARE(a->node, b->node);
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->flags, b->flags);
}

struct prefix_tree prefix_tree_build(const struct view *view,
                                     const struct flamegraph_options *options, size_t budget)
{
    size_t count = arrlenu(view->sample_stacks);
    SCOPED(grower_clear)
    struct grower grower = {
        .view = view,
        .options = options,
        .spare = memory_allocate(count, sizeof(struct item)),
        .piles = memory_allocate(arrlenu(view->frames) + 1, sizeof(struct pile)),
        .used_piles = memory_allocate(arrlenu(view->frames) + 1, sizeof(uint32_t)),
        .last_nodes = memory_allocate(count, sizeof(uint32_t)),
        .is_whole = memory_allocate(count, sizeof(bool)),
        .is_frame_paid = memory_allocate(arrlenu(view->frames), sizeof(bool)),
    };
    number_groups(&grower);
    gather_items(&grower);
    grower.group_marks = memory_allocate(interner_count(&grower.tree.groups), sizeof(uint32_t));
    if (grower.items)
        keep(&grower, &(struct branch){.begin = grower.items, .end = grower.items + count});
    grow(&grower, budget);
    gather_stacks(&grower);
    if (!options->flamechart)
        array_sort(grower.tree.stacks, by_place);
    return grower.tree;
}

void prefix_tree_clear(struct prefix_tree *tree)
{
    arrfree(tree->nodes);
    arrfree(tree->stacks);
    interner_clear(&tree->groups);
}
