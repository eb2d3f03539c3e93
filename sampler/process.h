/* One sampled process: it follows the threads as they come and go, and visits them at each tick. */
#pragma once

#include "profile/fatal_signal.h"
#include "sampler/resource_meter.h"
#include "sampler/thread.h"

struct process;

/* Fails if the process is gone or may not be sampled. Touches no thread. Its samples go into
 * `clock`, which must outlive it. */
struct process *process_create(struct process_context *context, struct group_clock *clock,
                               pid_t pid, struct error *error);

void process_destroy(struct process *process);
DECLARE_OWNED(process);

pid_t process_pid(const struct process *process);
bool process_is_32_bit(const struct process *process); /* then its threads get no stacks */
struct group_clock *process_clock(const struct process *process);
struct code_map process_code(const struct process *process); /* borrowed until the next tick */

void process_list_sleepers(const struct process *process, struct sleepers *sleepers);

/* False once the process has ended. */
bool process_tick(struct process *process);

/* Its number is 0 unless the process has ended, and a signal is known to be the cause. */
struct fatal_signal process_fatal_signal(const struct process *process);

/* Says that it may have a new thread, which the next tick will find. */
void process_expect_thread(struct process *process);

/* A peek at a thread's state is far cheaper than a first visit. So all are peeked at first, and the
 * running ones get their visits before the sleepers. */
enum stage { STAGE_LISTED, STAGE_PEEKED, STAGE_VISITED };

struct queue_pass {
    enum stage stage; /* of the threads that it takes further */
    int64_t deadline; /* soon after which it stops */
    int steps;
};

/* When thousands of threads or a wide group's processes appear at once, as at the start, their
 * first visits are left to this. The queue must be empty before the process is flushed. */
void process_drain_queue(struct process *process, struct queue_pass *pass);

/* Counts every thread's time up to now. The time of a read that is still pending goes to the last
 * stack. */
void process_flush(struct process *process, bool ends_streams);

/* Each adds what it has used since the last. `is_child` says that its parent is measured too. */
void process_start_measuring(struct process *process, struct resource_meter *meter, bool is_child);
void process_measure(struct process *process, struct resource_meter *meter, bool even_if_idle);
void process_end_measuring(struct process *process, struct resource_meter *meter);

/* After a flush: copies each thread's last stack to `next`, which is about to replace the clock's
 * counts. */
void process_carry_over(struct process *process, struct stack_counts *next);
