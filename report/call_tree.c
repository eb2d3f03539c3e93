/* The samples are split level by level, and a branch that is left out is never entered. So memory
 * follows the samples and the rows, not the full tree. */
#include "report/call_tree.h"

#include <string.h>

#include "base/sorted.h"

#define ENDED UINT64_MAX

/* One sample, and how far down the tree it has been followed. */
struct cursor {
    uint64_t key; /* its frame and call site, or ENDED */
    const uint32_t *entries;
    struct call_path path;
    const struct call_step *call;
    double weight;
    uint32_t block, depth, level;
};

/* A node whose children are still to be found, and the samples that pass through it. */
struct branch {
    struct call_node node;
    const char *name;
    struct cursor *first, *end;
};

struct builder {
    const struct printer *printer;
    struct call_tree_options options;
    struct call_steps steps;
    struct cursor *cursors;                  /* array */
    struct branch *pending, *siblings;       /* arrays */
    double root_weights[MOST_JOINED_BLOCKS]; /* of the root that is being walked */
    struct call_tree tree;
};

static void builder_clear(struct builder *builder)
{
    call_steps_clear(&builder->steps);
    arrfree(builder->cursors);
    arrfree(builder->pending);
    arrfree(builder->siblings);
}

static const struct call_step *step_at(const struct builder *builder, const struct cursor *cursor,
                                       uint32_t level)
{
    return call_step_at(&builder->steps, cursor->path, cursor->depth - 1 - level);
}

static uint32_t frame_at(const struct cursor *cursor, uint32_t level)
{
    return view_entry_frame(cursor->entries[level]);
}

static void arrive(struct cursor *cursor, uint32_t level, const struct call_step *call)
{
    cursor->level = level;
    cursor->call = call;
    cursor->key = (uint64_t)frame_at(cursor, level) << 32 | call->site;
}

static bool find_start(const struct builder *builder, struct cursor *cursor)
{
    const bool *chosen = builder->options.chosen;
    for (uint32_t level = 0; level < cursor->depth; level++) {
        uint32_t function = step_at(builder, cursor, level)->function;
        if (!chosen || (function != VIEW_NO_FUNCTION && chosen[function])) {
            arrive(cursor, level, builder->steps.steps);
            return true;
        }
    }
    return false;
}

/* Gives the weight of the samples that take part. */
static double add_cursors(struct builder *builder)
{
    const struct view *view = builder->printer->view;
    double weight = 0;
    for (size_t i = 0; i < arrlenu(view->profile->samples); i++) {
        const struct profile_sample *sample = &view->profile->samples[i];
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        struct cursor cursor = {
            .entries = stack.entries,
            .depth = (uint32_t)stack.depth,
            .path = builder->steps.paths[sample->stack],
            .weight = sample->weight,
            .block = (uint32_t)blocks_index(&builder->printer->blocks, sample),
        };
        if (find_start(builder, &cursor)) {
            arrput(builder->cursors, cursor);
            weight += cursor.weight;
        }
    }
    return weight;
}

/* Overloads share a name, so the frame alone does not show recursion. */
static bool is_same_function(const struct builder *builder, const struct cursor *cursor,
                             uint32_t one, uint32_t other)
{
    return frame_at(cursor, one) == frame_at(cursor, other) &&
           step_at(builder, cursor, one)->function == step_at(builder, cursor, other)->function;
}

/* Moves past the node's frame and its repeats, and notes in the node what they were like. */
static void advance(const struct builder *builder, struct cursor *cursor, struct call_node *node)
{
    enum call_tree_kind kind = builder->options.kind;
    uint32_t stride = kind == CALL_TREE_CALLERS ? UINT32_MAX : 1; /* wraps past the root */
    uint32_t level = cursor->level, next = level + stride;
    node->inlined &= (cursor->entries[level] & VIEW_INLINED) != 0;
    for (; next < cursor->depth && is_same_function(builder, cursor, level, next); next += stride) {
        level = next;
        node->recursive = true;
    }
    if (next >= cursor->depth)
        cursor->key = ENDED;
    else if (kind == CALL_TREE_WHOLE)
        arrive(cursor, next, builder->steps.steps);
    else
        arrive(cursor, next, step_at(builder, cursor, kind == CALL_TREE_CALLERS ? next : level));
}

static void add_weights(double *weights, const struct cursor *first, const struct cursor *end)
{
    for (const struct cursor *cursor = first; cursor < end; cursor++)
        weights[cursor->block] += cursor->weight;
}

static void weigh(const struct builder *builder, struct call_node *node, const double *weights)
{
    const struct blocks *blocks = &builder->printer->blocks;
    node->total = blocks_share(blocks, weights);
    node->part =
        estimate_ratio(weights, node->depth ? builder->root_weights : weights, blocks->count);
}

DEFINE_ORDER(by_key, struct cursor, key)

static int heaviest_first(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    return COMPARE(b->node.total.value, a->node.total.value) ?: strcmp(a->name, b->name) ?: COMPARE(a->node.call.line, b->node.call.line) ?: COMPARE(a->node.call.site, b->node.call.site);
}

/* Fills `siblings` from sorted cursors, none of which is at the end of its stack. */
static void find_siblings(struct builder *builder, struct call_node model, struct cursor *first,
                          struct cursor *end)
{
    double rest_weights[MOST_JOINED_BLOCKS] = {0};
    struct branch rest = {.node = model};
    array_clear(builder->siblings);
    for (struct cursor *start = first, *stop = first; start < end; start = stop) {
        while (stop < end && stop->key == start->key)
            stop++;
        uint32_t frame = frame_at(start, start->level);
        struct branch branch = {model, builder->printer->view->frames[frame].name, start, stop};
        double weights[MOST_JOINED_BLOCKS] = {0};
        add_weights(weights, start, stop);
        weigh(builder, &branch.node, weights);
        if (printer_is_under(branch.node.total.value, builder->tree.min)) {
            add_weights(rest_weights, start, stop);
            rest.node.left_out++;
            continue;
        }
        branch.node.frame = frame;
        branch.node.call = *start->call;
        branch.node.has_same_frame_sibling = (start > first && start[-1].key >> 32 == frame) ||
                                             (stop < end && stop->key >> 32 == frame);
        arrput(builder->siblings, branch);
    }
    array_sort(builder->siblings, heaviest_first);
    if (rest.node.left_out) {
        weigh(builder, &rest.node, rest_weights);
        arrput(builder->siblings, rest);
    }
}

static size_t add_children(struct builder *builder, struct call_node model, struct cursor *first,
                           struct cursor *end)
{
    find_siblings(builder, model, first, end);
    size_t count = arrlenu(builder->siblings);
    for (size_t i = count; i-- > 0;) {
        builder->siblings[i].node.is_last = i + 1 == count;
        arrput(builder->pending, builder->siblings[i]);
    }
    return count;
}

static void enter(struct builder *builder, struct branch *branch)
{
    struct call_node *node = &branch->node;
    if (node->depth == 0) {
        memset(builder->root_weights, 0, sizeof builder->root_weights);
        add_weights(builder->root_weights, branch->first, branch->end);
    }
    node->inlined = true;
    for (struct cursor *cursor = branch->first; cursor < branch->end; cursor++)
        advance(builder, cursor, node);
    qsort(branch->first, (size_t)(branch->end - branch->first), sizeof *branch->first, by_key);

    struct cursor *ended = branch->end;
    while (ended > branch->first && ended[-1].key == ENDED)
        ended--;
    double weights[MOST_JOINED_BLOCKS] = {0};
    add_weights(weights, ended, branch->end);
    node->self = blocks_share(&builder->printer->blocks, weights);

    struct call_node child = {.parent = arrlenu(builder->tree.nodes), .depth = node->depth + 1};
    if (node->depth < builder->options.depth)
        node->children = add_children(builder, child, branch->first, ended);
}

struct call_tree call_tree_of(const struct printer *printer, struct call_tree_options options)
{
    SCOPED(builder_clear)
    struct builder builder = {
        .printer = printer,
        .options = options,
        .steps = call_steps_of(printer->view),
        .tree.kind = options.kind,
    };
    double weight = add_cursors(&builder);
    builder.tree.min = printer_min(printer, weight > 0 ? weight / printer->blocks.total : 0);
    if (!builder.cursors)
        return builder.tree;
    struct cursor *end = builder.cursors + arrlenu(builder.cursors);
    array_sort(builder.cursors, by_key);
    add_children(&builder, (struct call_node){.parent = CALL_NODE_NO_PARENT}, builder.cursors, end);
    while (arrlenu(builder.pending)) {
        struct branch branch = arrpop(builder.pending);
        if (!branch.node.left_out)
            enter(&builder, &branch);
        arrput(builder.tree.nodes, branch.node);
    }
    return builder.tree;
}
