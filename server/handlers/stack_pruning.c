#include "server/handlers/stack_pruning.h"

#include "base/array.h"

#define OTHER_NAME "[other]"

struct call_node {
    uint32_t id, parent, depth;
    uint32_t rank; /* 0 for the heaviest */
    double weight; /* with its callees' */
};

/* Gives the leaf's node. `edges` numbers the nodes, less one. */
static uint32_t add_path(struct call_node **nodes, struct interner *edges,
                         struct profile_stack stack, double weight)
{
    uint32_t node = 0;
    for (uint32_t depth = 1; depth <= stack.depth; depth++) {
        uint32_t edge[] = {node, stack.locations[stack.depth - depth]};
        node = interner_add(edges, edge, sizeof edge) + 1;
        if (node == arrlenu(*nodes))
            arrput(*nodes, ((struct call_node){.id = node, .parent = edge[0], .depth = depth}));
        (*nodes)[node].weight += weight;
    }
    return node;
}

/* A caller weighs at least as much as its callee and has a lower id, so it comes first. */
static int compare_heaviest_first(const void *left_node, const void *right_node)
{
    const struct call_node *left = left_node, *right = right_node;
    return COMPARE(right->weight, left->weight) ?: COMPARE(left->id, right->id);
}

struct stack_pruning stack_pruning_start(struct profile *profile)
{
    struct stack_pruning pruning = {.profile = profile};
    array_extend(pruning.samples, profile->samples);
    arrput(pruning.nodes, (struct call_node){0});
    SCOPED(interner_clear) struct interner edges = {0};
    array_each(sample, pruning.samples) {
        struct profile_stack stack = profile_stack(profile, sample->stack);
        arrput(pruning.leaves, add_path(&pruning.nodes, &edges, stack, sample->weight));
    }
    SCOPED(array_free) struct call_node *ranked = NULL;
    array_extend(ranked, pruning.nodes);
    array_sort(ranked, compare_heaviest_first);
    array_each(node, ranked)
        pruning.nodes[node->id].rank = (uint32_t)(node - ranked);
    return pruning;
}

void stack_pruning_apply(const struct stack_pruning *pruning, size_t kept)
{
    struct profile *profile = pruning->profile;
    uint32_t other =
        profile_add_named_location(profile, 0, profile_add_string(profile, OTHER_NAME));
    struct profile_sample *replaced = profile_take_samples(profile);
    arrfree(replaced);
    SCOPED(array_free) uint32_t *cut = NULL;
    for (size_t i = 0; i < arrlenu(pruning->samples); i++) {
        struct profile_sample sample = pruning->samples[i];
        struct profile_stack stack = profile_stack(profile, sample.stack);
        const struct call_node *node = &pruning->nodes[pruning->leaves[i]];
        while (node->depth > 1 && node->rank >= kept)
            node = &pruning->nodes[node->parent];
        if (node->depth < stack.depth) {
            array_clear(cut);
            arrput(cut, other);
            for (size_t level = stack.depth - node->depth; level < stack.depth; level++)
                arrput(cut, stack.locations[level]);
            sample.stack = profile_add_stack(profile, cut, arrlenu(cut));
        }
        profile_add_sample(profile, sample);
    }
}

size_t stack_pruning_node_count(const struct stack_pruning *pruning)
{
    return arrlenu(pruning->nodes);
}

void stack_pruning_clear(struct stack_pruning *pruning)
{
    arrfree(pruning->samples);
    arrfree(pruning->nodes);
    arrfree(pruning->leaves);
}
