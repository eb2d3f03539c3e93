/* The runtimes in one process, behind one interface. A stack gets the frames of one language.
 *
 * Reading a thread takes these steps: runtime_prepare() beforehand; for Python only,
 * python_frames_copy() while the thread is still; runtime_walk(); and runtime_resolve(). */
#pragma once

#include "runtime/jvm/jvm.h"
#include "runtime/python/python.h"

struct runtime;

/* Reads nothing yet, and follows the address space through execve() and dlopen(). Borrows it. */
struct runtime *runtime_create(struct address_space *space);
void runtime_destroy(struct runtime *runtime);
DECLARE_OWNED(runtime);

/* For what only Python has. */
struct python *runtime_python(const struct runtime *runtime);

/* Why a runtime that the process has cannot be read; or NULL. */
const char *runtime_problem(const struct runtime *runtime);

/* What is known of one thread. Zero it to start. */
struct runtime_thread {
    struct python_thread python;
    struct jvm_thread jvm;
    pid_t inner_tid; /* in its own PID namespace; 0 unless it is in a JVM */
    bool runs_javascript, had_unread_function;
};

/* It costs nothing in a process with no runtime. */
void runtime_prepare(struct runtime *runtime, struct runtime_thread *thread, pid_t tid);

/* Whether its frames are lost unless they are read at once, which rules out a stream. */
static inline bool runtime_has_brief_frames(const struct runtime_thread *thread)
{
    return thread->python.plan.layout || thread->runs_javascript;
}

/* unwinder_walk(), with the rules of code that the runtime generated. */
struct walk runtime_walk(struct runtime *runtime, pid_t tid, struct unwinder *unwinder,
                         const struct snapshot *snapshot);

struct runtime_reading {
    const struct snapshot *snapshot;
    const struct walk *walk; /* the last of runtime_walk() */
    struct python_reading python;
    bool is_late; /* too late for brief frames */
};

/* Always fills `stack`, which lasts until the next call. Frames that could not be read are marked.
 */
enum language_outcome runtime_resolve(struct runtime *runtime, struct runtime_thread *thread,
                                      pid_t tid, struct runtime_reading reading,
                                      struct language_stack *stack);

/* What its language calls the thread, or NULL. Borrowed until the next call. */
const char *runtime_thread_name(struct runtime *runtime, const struct runtime_thread *thread,
                                pid_t tid);

/* What a runtime knows of a thread's wait on a futex. */
struct runtime_wait {
    enum wait_kind kind; /* WAIT_NONE if it knows nothing */
    uint64_t lock;       /* the same for all who wait for one lock; 0 if it is none */
    const char *name;    /* of the lock, or NULL; it lasts as long as the runtime */
    bool is_endless;     /* whatever timeout the futex has */
    int64_t expires_at;  /* when to ask again even if the thread has not run; or 0 */
    struct jvm_lock java_lock;
    uint64_t java_thread;
};

/* Call it after runtime_resolve(), for a thread that is blocked on `futex`. */
struct runtime_wait runtime_wait_of(struct runtime *runtime, const struct runtime_thread *thread,
                                    pid_t tid, uint64_t futex);

enum { RUNTIME_HOLDER_HAS_ENDED = JVM_OWNER_HAS_TERMINATED };

/* Who holds the lock now, by its id in its own PID namespace; or 0. `tid` is any live thread. */
pid_t runtime_holder(struct runtime *runtime, pid_t tid, const struct runtime_wait *wait);

/* Whether the process has paused for its garbage collector. */
bool runtime_is_collecting(struct runtime *runtime, pid_t tid);
