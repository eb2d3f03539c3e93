/* Lists a process's threads as Python knows them. */
#pragma once

#include "runtime/language_stack.h"
#include "runtime/python/layout.h"

/* The interpreter's record of one thread. A thread has one in each interpreter that it has used. */
struct python_state {
    uint64_t address, ident;
    uint64_t gil;    /* the address of its interpreter's */
    pid_t tid;       /* in the process's own PID namespace; 0 if unknown */
    int interpreter; /* from 1, the newest first */
    bool has_frames;
};

/* A threading.Thread that has started. */
struct python_named_thread {
    uint64_t ident;
    uint64_t end; /* the semaphore that join() waits on, or from 3.13 the record with that event */
    char name[LANGUAGE_LONGEST_THREAD_NAME];
};

/* Each gives an array, which the caller frees. */
struct python_state *python_threads_states(const struct python_layout *layout, struct remote remote,
                                           uint64_t runtime);
struct python_named_thread *python_threads_named(const struct python_layout *layout,
                                                 struct remote remote, uint64_t runtime);

/* Whether a futex is one of those in the GIL at that address. */
bool python_threads_is_in_gil(const struct python_layout *layout, uint64_t gil, uint64_t futex);

/* The state that holds it, or 0. */
uint64_t python_threads_gil_holder(const struct python_layout *layout, struct remote remote,
                                   uint64_t gil);
