/* Finds the goroutine that a thread works for while it is on its system stack, so that the walk can
 * go on into that goroutine's frames (unwind/go_switch.h).
 *
 * This runs where no file may be parsed, so it does not know the version. Instead every step is
 * checked by a pointer back: a g points to itself and to its m, and the m to the g. */
#pragma once

#include "target/live/remote.h"
#include "unwind/snapshot.h"
#include "unwind/walk.h"

/* What is known of one thread. Zeroed if nothing is, as for a thread that runs no Go. */
struct go_system_stack {
    uint64_t thread; /* the runtime's m */
    uint64_t low, high;
};

static inline bool go_system_stack_holds(const struct go_system_stack *stack, uint64_t sp)
{
    return stack->low <= sp && sp < stack->high;
}

/* Learns from a walk that ended at a switch of stacks. True if that was news, so that another copy
 * may lead further. */
bool go_system_stack_learn(struct go_system_stack *stack, struct remote remote,
                           const struct snapshot *snapshot, const struct walk *walk);

/* If the thread has a goroutine, adds that and a range for its stack to the snapshot. Gives how
 * much of the buffer it used. The thread must be still. Safe in a signal handler. */
size_t go_system_stack_copy(const struct go_system_stack *stack, struct remote remote,
                            struct snapshot *snapshot, unsigned char *buffer, size_t capacity);

enum { GO_LARGEST_GOROUTINE_COPY = 256 << 10 };
