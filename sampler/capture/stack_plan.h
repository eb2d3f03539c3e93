/* How much of a thread's stack to copy. Too little loses the root, and too much lengthens the
 * pause, so each thread's plan is learnt from its walks. A zeroed plan is a fresh one. */
#pragma once

#include "runtime/go/system_stack.h"
#include "target/address_space.h"
#include "unwind/unwinder.h"

/* A stack that is in use beyond this is marked as cut. */
enum { STACK_COPY_LIMIT = 32 << 20 };

struct stack_plan {
    uint64_t top;          /* where the last whole stack ended; 0 before there is one */
    bool switches_stacks;  /* whole stacks end in different places: it runs coroutines */
    size_t copy_size;      /* how far to copy when the top is no guide */
    bool has_other_stacks; /* a walk has led from one to another */
    struct go_system_stack go;
    bool is_go_news; /* `go` was learnt from the last walk */
};

/* Where the thread's frames lead, as far as that can be told while it is still. */
struct stack_guide {
    struct unwinder *const *unwinder; /* which may be replaced while a stop is awaited */
    const struct address_space *space;
    bool is_in_handler;
};

/* Fills the ranges of a snapshot that has its registers, using at most `capacity` bytes of
 * `buffer`, and gives how many it used. Other stacks may be anywhere each time, as fibers' are, so
 * they are found by walking what has been copied. Safe in a signal handler. */
size_t stack_plan_copy(const struct stack_plan *plan, struct stack_guide guide,
                       struct remote remote, struct snapshot *snapshot, unsigned char *buffer,
                       size_t capacity);

/* True if the walk ran out of bytes or lacks its goroutine, and a copy by the changed plan would
 * have more. */
bool stack_plan_learn(struct stack_plan *plan, const struct snapshot *snapshot,
                      const struct walk *walk);
