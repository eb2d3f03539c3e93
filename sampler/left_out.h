/* The processes that should have stacks but have none, so that the user can be told. */
#pragma once

#include "target/live/proc.h"

enum left_out_cause {
    LEFT_OUT_32_BIT,
    LEFT_OUT_REFUSED,
    LEFT_OUT_DOUBTED, /* an orphan that may not be the target's */
    LEFT_OUT_CAUSE_COUNT
};

struct left_out_totals {
    struct left_out_total {
        int64_t count;
        pid_t pid; /* of the first */
        char name[PROC_NAME_SIZE];
    } by_cause[LEFT_OUT_CAUSE_COUNT];
    struct error refusal; /* the first */
};

struct left_out_process {
    pid_t pid;
    uint64_t start_ticks;
    size_t group;
};

/* A zeroed one is empty. */
struct left_out {
    struct left_out_totals totals;
    struct left_out_process *living; /* array: those that an execve() could make fit for sampling */
};

void left_out_clear(struct left_out *left_out);

bool left_out_has(const struct left_out *left_out, pid_t pid);

/* Each counts a process once, and not at all if it is exiting. `refusal` says why it could not be
 * added, and is NULL for one that has become a 32-bit program since. */
void left_out_add(struct left_out *left_out, pid_t pid, size_t group, const struct error *refusal);
void left_out_add_doubted(struct left_out *left_out, pid_t pid);

/* Drops from `living` those that have ended. */
void left_out_sweep(struct left_out *left_out);

int64_t left_out_count(const struct left_out_totals *totals);

/* One warning for each cause. */
void left_out_warn(const struct left_out_totals *totals, const struct warner *warner);
