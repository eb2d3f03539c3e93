/* A view's stacks with their common beginnings shared, cut down to a size that a browser reads at
 * once. The weight of what is cut stays with the last frame kept, so every total is exact. */
#pragma once

#include "flamegraph/stack_partition.h"

struct prefix_node {
    uint32_t parent; /* always an earlier node; node 0 is the root, which has no frame */
    bool is_inlined; /* for most of its weight */
    struct stack_range range;
};

/* What the viewer can tell samples apart by. */
struct prefix_group {
    string_id thread;
    enum thread_state state;
    enum wait_kind wait;
};

enum { PREFIX_CUT = 1, PREFIX_VANISHED = 2, PREFIX_FLAG_SETS = 4 };

struct prefix_place {
    uint32_t node, group, flags;
};

/* The samples of one group that end at one node, or with PREFIX_CUT go on past it. */
struct prefix_stack {
    struct prefix_place place;
    double weight, before;
};

struct prefix_tree {
    struct prefix_node *nodes;   /* array */
    struct prefix_stack *stacks; /* array; a flame chart's are in the input's order */
    struct prefix_group *groups; /* array */
    struct prefix_place *places; /* by sample */
    bool is_cut;
};

/* Keeps the heaviest frames that fit in about `budget` bytes of text. With the option `reverse`,
 * stacks begin at their leaves. */
struct prefix_tree prefix_tree_build(struct stack_partition *partition, size_t budget);
void prefix_tree_clear(struct prefix_tree *tree);

/* NULL if the sample is in none, for lack of weight. Not for a flame chart. */
const struct prefix_stack *prefix_tree_stack_of(const struct prefix_tree *tree, size_t sample);

/* About how many bytes a frame takes in the file. */
size_t prefix_tree_frame_cost(const struct view_frame *frame);
