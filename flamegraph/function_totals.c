#include "flamegraph/function_totals.h"

#include "base/array.h"

/* About how many bytes a row takes in the file. */
enum { ROW_COST = 16 };

struct function {
    uint32_t frame;
    double share; /* now plus before */
    size_t cost;
};

static int by_group(const void *left, const void *right, void *places)
{
    const struct prefix_place *all = places;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(all[a].group, all[b].group) ?: COMPARE(a, b);
}

static uint32_t *order_by_group(const struct prefix_tree *tree, size_t count)
{
    uint32_t *order = memory_allocate(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    if (arrlenu(tree->groups) > 1)
        qsort_r(order, count, sizeof *order, by_group, tree->places);
    return order;
}

/* A frame's sums in the group at hand. */
struct sums {
    uint32_t last_sample; /* that was counted, from 1; 0 if none of this group was */
    double total, self, before;
};

static struct function_total *count_all(const struct stack_partition *partition,
                                        const struct prefix_tree *tree)
{
    const struct view *view = partition->view;
    size_t count = arrlenu(view->sample_stacks);
    SCOPED(pointer_free) uint32_t *order = order_by_group(tree, count);
    SCOPED(pointer_free) struct sums *sums = memory_allocate(arrlenu(view->frames), sizeof *sums);
    SCOPED(array_free) uint32_t *seen = NULL;
    struct function_total *rows = NULL;
    for (size_t i = 0; i < count; i++) {
        uint32_t sample = order[i], group = tree->places[sample].group;
        struct view_stack stack = view_stack(view, view->sample_stacks[sample]);
        double weight = view->profile->samples[sample].weight;
        double before = partition->options->before ? partition->options->before[sample] : 0;
        for (size_t level = 0; level < stack.depth; level++) {
            uint32_t frame = view_entry_frame(stack.entries[level]);
            if (sums[frame].last_sample == sample + 1)
                continue;
            if (!sums[frame].last_sample)
                arrput(seen, frame);
            sums[frame].last_sample = sample + 1;
            sums[frame].total += weight;
            sums[frame].before += before;
        }
        sums[view_entry_frame(stack.entries[stack.depth - 1])].self += weight;
        if (i + 1 < count && tree->places[order[i + 1]].group == group)
            continue;
        array_each(frame, seen) {
            struct sums own = sums[*frame];
            if (own.total > 0 || own.before > 0)
                arrput(rows,
                       ((struct function_total){*frame, group, own.total, own.self, own.before}));
            sums[*frame] = (struct sums){0};
        }
        array_clear(seen);
    }
    return rows;
}

static int heaviest_first(const void *left, const void *right, void *ranks)
{
    const struct function *a = left, *b = right;
    const uint32_t *rank_of = ranks;
    return COMPARE(b->share, a->share) ?: COMPARE(rank_of[a->frame], rank_of[b->frame]);
}

/* One for each frame, the heaviest first. The caller frees them. */
static struct function *rank_functions(const struct stack_partition *partition,
                                       const struct prefix_tree *tree,
                                       const struct function_total *rows)
{
    const struct view_frame *frames = partition->view->frames;
    struct function *functions = memory_allocate(arrlenu(frames), sizeof *functions);
    for (uint32_t i = 0; i < arrlenu(frames); i++)
        functions[i] = (struct function){i, 0, prefix_tree_frame_cost(&frames[i])};
    for (size_t i = 1; i < arrlenu(tree->nodes); i++)
        functions[tree->nodes[i].range.frame].cost = 0; /* its name is in the file already */
    double total = 0, before = 0;
    array_each(stack, tree->stacks) {
        total += stack->weight;
        before += stack->before;
    }
    array_each(row, rows) {
        functions[row->frame].share +=
            (total > 0 ? row->total / total : 0) + (before > 0 ? row->before / before : 0);
        functions[row->frame].cost += ROW_COST;
    }
    qsort_r(functions, arrlenu(frames), sizeof *functions, heaviest_first, partition->ranks);
    return functions;
}

struct function_totals function_totals_build(const struct stack_partition *partition,
                                             const struct prefix_tree *tree, size_t budget)
{
    size_t count = arrlenu(partition->view->frames), cost = 0;
    SCOPED(array_free) struct function_total *rows = count_all(partition, tree);
    SCOPED(pointer_free) struct function *functions = rank_functions(partition, tree, rows);
    SCOPED(pointer_free) bool *is_kept = memory_allocate(count, sizeof *is_kept);
    for (size_t i = 0; i < count && cost < budget; i++) {
        is_kept[functions[i].frame] = true;
        cost += functions[i].cost;
    }
    struct function_totals totals = {0};
    array_each(row, rows)
        if (is_kept[row->frame])
            arrput(totals.rows, *row);
    totals.is_complete = arrlenu(totals.rows) == arrlenu(rows);
    return totals;
}

void function_totals_clear(struct function_totals *totals)
{
    arrfree(totals->rows);
}
