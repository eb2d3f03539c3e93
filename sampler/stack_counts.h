/* Counts stacks as they come, by module and file address. Nothing in it has a name yet. */
#pragma once

#include "profile/profile.h"
#include "runtime/language_stack.h"
#include "sampler/cpu_calibration.h"
#include "target/address_space.h"
#include "target/live/kernel_stack.h"

struct stack_counts_source {
    struct module *module; /* a reference */
    enum code_kind kind;
    struct perf_map_source *jit; /* a reference with CODE_JIT, else NULL */
};

/* Where a lock lies, for its name. */
struct stack_counts_lock {
    uint64_t address; /* in the process */
    string_id name;   /* if its runtime has one for it; the rest is then zero */
    bool is_in_module;
    uint32_t source;
    struct file_address in_file;
};

/* Time that no tick stood for. */
struct stack_counts_gap {
    int64_t after;  /* so many periods */
    int64_t length; /* in periods, with all earlier gaps */
};

/* Set in a location's address that stands for the whole function which starts there. */
#define STACK_COUNTS_ANYWHERE (UINT64_C(1) << 63)

struct stack_counts {
    /* Its locations have no lines, but for a language's, and their `mapping` is a position in
     * `sources`. In the kernel, `address` is the id of the function's name among its strings. A
     * blame's `lock` is a position in `locks`, from 1. */
    struct profile *profile;
    struct stack_counts_source *sources; /* array */
    struct id_index source_index;
    struct module *kernel, *languages[CODE_KIND_COUNT]; /* have only a path */
    int64_t periods;                                    /* so far */
    int64_t block_periods; /* doubles as the run grows, so that there are always about 20 blocks */
    int64_t queued_time;   /* so far */
    struct stack_counts_gap *gaps;   /* array; only with a timeline */
    struct stack_counts_lock *locks; /* array */
    struct id_index lock_index;
    struct measured_thread *measured; /* array */
    uint32_t *scratch;                /* array */
};

struct stack_counts *stack_counts_create(int64_t period);
void stack_counts_destroy(struct stack_counts *counts);
DECLARE_OWNED(stack_counts);

/* Puts all that follows into block 1, for counts that are themselves one slice of a longer run. */
void stack_counts_keep_one_block(struct stack_counts *counts);

/* Keeps a timeline. Only for counts that begin with the run. */
void stack_counts_keep_order(struct stack_counts *counts);

/* `kernel` and `language` may be NULL. */
uint32_t stack_counts_add_walk(struct stack_counts *counts, const struct address_space *space,
                               const struct walk *walk, const struct kernel_stack *kernel,
                               const struct language_stack *language);

/* What a location with lines was made from. Its texts are the counts'. */
struct language_frame stack_counts_language_frame(const struct stack_counts *counts,
                                                  uint32_t location);

/* The id here of a stack in other counts. */
uint32_t stack_counts_adopt_stack(struct stack_counts *counts, const struct stack_counts *other,
                                  uint32_t stack);

/* What stands for a lock in blames until the counts are named; 0 if there are too many. Locks
 * with one `name` count as one; it is NULL for a native lock. */
uint32_t stack_counts_add_lock(struct stack_counts *counts, const struct address_space *space,
                               uint64_t address, const char *name);

/* Moves the clock on, for the samples that follow. `lost` periods of the run have gone before with
 * no tick. */
void stack_counts_advance(struct stack_counts *counts, int64_t periods, int64_t lost);

/* A stretch of one thread's time. */
struct counted_time {
    uint32_t stack;
    struct labels labels; /* but for the block */
    int64_t ticks;
    int64_t start, periods;
};

void stack_counts_count(struct stack_counts *counts, struct counted_time time);

/* For counts of page faults, of which one sample stands for `faults`. */
void stack_counts_count_faults(struct stack_counts *counts, uint32_t stack, struct labels labels,
                               int64_t faults);

/* Call it last: it brings the CPU time into line with `measured`. */
void stack_counts_finish(struct stack_counts *counts, enum profile_event event);
