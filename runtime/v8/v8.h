/* The V8 of a Node process, if it has one. layout.h has the map of what is read.
 *
 * Its code keeps frame pointers, so the native walk finds every frame, and the copy of the stack
 * has each one's function. That must be named at once, before the collector reuses its place. */
#pragma once

#include "runtime/language_stack.h"
#include "target/address_space.h"

struct v8;

/* Reads nothing yet, and follows the address space through execve() and dlopen(). Borrows it. */
struct v8 *v8_create(struct address_space *space);
void v8_destroy(struct v8 *v8);
DECLARE_OWNED(v8);

/* Whether there is one that can be read. `tid` is any live thread. */
bool v8_detect(struct v8 *v8, pid_t tid);

/* Why the V8 that the process has cannot be read; or NULL. */
const char *v8_problem(const struct v8 *v8);

/* Needs v8_detect() to be true. Fills `stack`, which lasts until the next call. False
 * if some function was no longer there, and is marked. */
bool v8_resolve(struct v8 *v8, pid_t tid, const struct snapshot *snapshot, const struct walk *walk,
                struct language_stack *stack);
