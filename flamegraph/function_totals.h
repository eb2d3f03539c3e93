/* Each function's exact counts, for a picture whose stacks did not all fit. */
#pragma once

#include "flamegraph/prefix_tree.h"

/* Of one function in one of the tree's groups. A sample counts once, however deep it recurses. */
struct function_total {
    uint32_t frame, group;
    double total, self; /* weights */
    double before;      /* the earlier count of `total` */
};

struct function_totals {
    struct function_total *rows; /* array */
    bool is_complete;            /* no function was left out */
};

/* Keeps the heaviest functions that fit in about `budget` bytes of text. */
struct function_totals function_totals_build(const struct stack_partition *partition,
                                             const struct prefix_tree *tree, size_t budget);
void function_totals_clear(struct function_totals *totals);
