/* One sampled thread: a visit looks at it, counts what was seen, and plans the next visit. */
#pragma once

#include "sampler/sample_weights.h"
#include "sampler/sleeper.h"

/* What all processes share. */
struct process_context {
    struct reader *reader;
    struct module_set *modules;
    struct descriptor_budget descriptors;
    bool follows_children;
    bool is_ticking;
    bool samples_faults; /* instead of time */
    bool visits_all;     /* at every tick, however long they have slept */
    int idle_visits; /* about how many of its sleepers a tick visits, until the stride is longest */
    /* A thread can be renamed in its sleep. Its name is read again after this, times stride
     * squared. */
    int64_t name_age;
    pid_t *children;      /* array: those seen in this tick, new or not */
    int64_t longest_tick; /* the least reader_longest_tick() of this tick's visits */
    bool has_run;         /* set by each visit that finds its thread to have run */
    int64_t threads_seen;
    size_t wide_threads;  /* how many the processes of wide groups have now */
    uint64_t start_ticks; /* of the sampling, as in `struct proc_stat` */
};

/* In a wide group, less CPU time than this between two looks does not end a thread's sleep. */
#define THREAD_NOTABLE_RUN_TIME MILLISECOND

struct thread;

/* What the threads of one process share. */
struct thread_owner {
    struct process_context *context;
    struct group_clock *clock;
    pid_t pid;
    char name[PROC_NAME_SIZE]; /* which the main thread keeps up to date */
    struct address_space *space;
    struct runtime *runtime;
    struct lock_blame *locks;
    bool is_32_bit; /* since an execve() */
    bool is_still;  /* it is in a wide group, and has not run of late */
};

/* Reads nothing yet, but its time counts from this tick on. It owns `task` and borrows `owner`. */
struct thread *thread_create(struct thread_owner *owner, struct task task);
void thread_destroy(struct thread *thread);

/* Before its first visit: a cheap look that reads no stack. If false, visit it now. */
bool thread_peek_finds_asleep(struct thread *thread);

enum { THREAD_GONE = -1 };

/* Gives the tick of the next visit, which is later the more `threads` its process has, or
 * in a wide group, all processes have; or THREAD_GONE. */
int64_t thread_visit(struct thread *thread, size_t threads);

/* Says that the next tick will visit it, whatever was planned. */
void thread_expect_visit(struct thread *thread);

/* The reader's callback, which needs no context. */
void thread_deliver(void *context, struct thread_capture *capture, const struct reading *reading);

/* For a thread that a lock has just named as its owner. */
struct holder thread_as_holder(struct thread *thread);

/* Its id in its own PID namespace. The first call costs a read, and gives 0 if none is left. */
pid_t thread_inner_id(struct thread *thread, int *reads_left);

bool thread_is_kernel_worker(const struct thread *thread);
void thread_list_if_asleep(const struct thread *thread, struct sleepers *sleepers);

/* See process_flush() and process_carry_over(). */
void thread_flush(struct thread *thread, bool ends_stream);
void thread_carry_over(struct thread *thread, struct stack_counts *next);
