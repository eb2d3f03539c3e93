/* The HotSpot JVM in one process, if it has one. layout.h has the map of what is read.
 *
 * A Java stack is all in the copy of the native one, and its code does not move. So nothing more is
 * read while a thread is still, and a perf event serves as well as a stop. */
#pragma once

#include "runtime/jvm/locks.h"
#include "runtime/language_stack.h"
#include "target/address_space.h"

struct jvm;

/* Reads nothing yet, and follows the address space through execve() and dlopen(). Borrows it. */
struct jvm *jvm_create(struct address_space *space);
void jvm_destroy(struct jvm *jvm);
DECLARE_OWNED(jvm);

/* Whether there is one that can be read. `tid` is any live thread, here and below. */
bool jvm_detect(struct jvm *jvm, pid_t tid);

/* Whether there is one that cannot be read yet, as while it starts. */
bool jvm_is_awaited(const struct jvm *jvm);

/* Why the JVM that the process has cannot be read; or NULL. */
const char *jvm_problem(const struct jvm *jvm);

/* All of these need jvm_detect() to be true. */

struct walk jvm_walk(struct jvm *jvm, pid_t tid, struct unwinder *unwinder,
                     const struct snapshot *snapshot);

/* What is known of one thread. Zero it to start. */
struct jvm_thread {
    uint64_t address; /* of its JavaThread, or 0 */
    int64_t named_at;
    bool has_frames, is_in_sleep, is_in_object_wait;
    bool is_in_native_method; /* as for every wait that Java itself asks for */
    char name[LANGUAGE_LONGEST_THREAD_NAME];
};

/* Call it after jvm_walk(). Fills `stack`, which lasts until the next walk. */
void jvm_resolve(struct jvm *jvm, struct jvm_thread *thread, pid_t tid,
                 const struct snapshot *snapshot, const struct walk *walk,
                 struct language_stack *stack);

/* Reads the thread's name, unless it has lately. `inner_tid` is its id in its own PID namespace. */
void jvm_refresh_thread(struct jvm *jvm, struct jvm_thread *thread, pid_t tid, pid_t inner_tid);

struct jvm_wait {
    struct jvm_lock lock;
    const char *name; /* of a monitor, by its object's class; or NULL. It lasts as long as `jvm`. */
    bool is_collecting; /* the JVM has paused for the garbage collector */
};

struct jvm_wait jvm_wait_of(struct jvm *jvm, pid_t tid, uint64_t thread);

enum { JVM_OWNER_HAS_TERMINATED = -1 };

/* A thread's id in its own PID namespace, or 0. `waiter` is a JavaThread that waits for the lock,
 * by which it is found again if it has moved. */
pid_t jvm_holder(struct jvm *jvm, pid_t tid, struct jvm_lock lock, uint64_t waiter);

bool jvm_is_collecting(struct jvm *jvm, pid_t tid);
