/* Where most of some weighted stacks are. */
#pragma once

#include "report/slow/own_stacks.h"

struct weighted_stack {
    uint32_t stack;
    double weight;
};

struct main_path {
    struct own_stack stack; /* its depth is 0 if no function has enough */
    double share;           /* of all the weight, that of its innermost function */
    uint32_t example;       /* the heaviest stack that goes that way */
};

/* The deepest function that is in stacks with `least_share` of the weight, with its callers in the
 * heaviest of them. It has a call only if that has as much. `parts` is an array. */
struct main_path main_path_find(struct own_stacks *stacks, const struct weighted_stack *parts,
                                double least_share);

/* Its last two functions, as "a → b". The caller frees it. */
char *main_path_text(const struct profile *profile, struct main_path path);

/* The same for kernel frames: the deepest with that share of the weight that has any; or 0. */
string_id main_path_in_kernel(const struct profile *profile, const struct weighted_stack *parts,
                              double least_share);
