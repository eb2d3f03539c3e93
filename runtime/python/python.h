/* The CPython in one process, if it has one. layout.h has the map of what is read.
 *
 * A thread's stack takes three steps: python_prepare() beforehand, python_frames_copy() while the
 * thread is still, and python_resolve() once its native stack has been unwound. */
#pragma once

#include "runtime/language_stack.h"
#include "runtime/python/frames.h"
#include "runtime/python/threads.h"
#include "target/address_space.h"

struct python;

/* Reads nothing yet, and follows the address space through execve() and dlopen(). Borrows it. */
struct python *python_create(struct address_space *space);
void python_destroy(struct python *python);
DECLARE_OWNED(python);

/* Why the Python that the process has cannot be read; or NULL. */
const char *python_problem(const struct python *python);

/* What is known of one thread. Zero it to start. */
struct python_thread {
    struct python_plan plan;
    pid_t inner_tid;  /* in its own PID namespace; 0 until it is needed */
    int64_t found_at; /* when the list was read in which its state was last sought */
    bool is_nested;   /* it has frames in an older interpreter too */
};

/* Brings the thread's plan up to date. It costs nothing in a process with no Python. */
void python_prepare(struct python *python, struct python_thread *thread, pid_t tid);

struct python_reading {
    struct python_copy copy;
    bool was_running; /* so the copy is not from the very moment of the walk */
    bool is_partial;  /* and it lacks inner frames */
};

/* Always fills `stack`, which lasts until the next call. Frames that could not be read are marked.
 */
enum language_outcome python_resolve(struct python *python, struct python_thread *thread, pid_t tid,
                                     const struct walk *walk, struct python_reading reading,
                                     struct language_stack *stack);

/* Its name in the threading module, or NULL. Borrowed until the next call. */
const char *python_thread_name(struct python *python, const struct python_thread *thread,
                               pid_t tid);

/* The address of the GIL that a futex is part of, or 0. */
uint64_t python_gil_at(const struct python *python, uint64_t futex);

/* Both give a thread's id in its own PID namespace, or 0. The second takes the semaphore that a
 * thread waits on, and what it is parked on. `tid` is any live thread. */
pid_t python_gil_holder(struct python *python, pid_t tid, uint64_t gil);
pid_t python_joined_thread(struct python *python, pid_t tid, uint64_t semaphore, uint64_t parked);
