/* Counts stacks as they come, by module and file address. Nothing in it has a name yet. */
#pragma once

#include "profile/profile.h"
#include "target/address_space.h"
#include "target/live/kernel_stack.h"

struct stack_counts_source {
    struct module *module; /* a reference */
    enum code_kind kind;
    struct perf_map_source *jit; /* a reference with CODE_JIT, else NULL */
};

struct stack_counts {
    /* Its locations have no lines, and their `mapping` is a position in `sources`. In the
     * kernel, `address` is the id of the function's name among its strings. */
    struct profile *profile;
    struct stack_counts_source *sources; /* array */
    struct id_index source_index;
    struct module *kernel; /* has only a path */
    int64_t periods;       /* so far */
    int64_t block_periods; /* doubles as the run grows, so that there are always about 20 blocks */
    uint32_t *scratch;     /* array */
};

struct stack_counts *stack_counts_create(int64_t period);
void stack_counts_destroy(struct stack_counts *counts);
DECLARE_OWNED(stack_counts);

/* Puts all that follows into block 1, for counts that are themselves one slice of a longer run. */
void stack_counts_keep_one_block(struct stack_counts *counts);

/* `kernel` may be NULL. */
uint32_t stack_counts_add_walk(struct stack_counts *counts, const struct address_space *space,
                               const struct walk *walk, const struct kernel_stack *kernel);

/* The id here of a stack in other counts. */
uint32_t stack_counts_adopt_stack(struct stack_counts *counts, const struct stack_counts *other,
                                  uint32_t stack);

/* Moves the clock on, for the samples that follow. */
void stack_counts_advance(struct stack_counts *counts, int64_t periods);

/* Sets the block label itself. */
void stack_counts_count(struct stack_counts *counts, uint32_t stack, struct labels labels,
                        int64_t ticks, int64_t periods);
