/* Makes a profile smaller by cutting the lightest branches off its call tree. A stack that is cut
 * ends in "[other]" and keeps its weight and labels, so the total of every frame that stays is
 * true. Roots always stay. */
#pragma once

#include "profile/profile.h"

struct stack_pruning {
    struct profile *profile;        /* borrowed */
    struct profile_sample *samples; /* array: as they were */
    struct call_node *nodes;        /* array; the first is above the roots */
    uint32_t *leaves;               /* array: each sample's node */
};

struct stack_pruning stack_pruning_start(struct profile *profile);

/* Replaces the profile's samples with the original ones, cut to the `kept` heaviest nodes. */
void stack_pruning_apply(const struct stack_pruning *pruning, size_t kept);

size_t stack_pruning_node_count(const struct stack_pruning *pruning);

void stack_pruning_clear(struct stack_pruning *pruning);
