/* Go's runtime does some work for a goroutine on the thread's system stack. The function that
 * switched stacks is a root, unless the snapshot shows where on the goroutine's stack it came from.
 */
#pragma once

#include "unwind/rule.h"
#include "unwind/snapshot.h"
#include "unwind/walk.h"

/* For a frame whose rule has a switch_kind: gives its CFA on the stack that it left, or 0. */
uint64_t go_switch_find_cfa(const struct unwind_rule *rule, const struct registers *registers,
                            bool interrupted, const struct snapshot *snapshot);

/* What the frame at `depth` tells about its thread. */
struct go_switch go_switch_describe(size_t depth, const struct registers *registers,
                                    const struct snapshot *snapshot);

/* How far below the CFA a Go function keeps its return address, given how far below it sp is. 0 if
 * that address is in the link register. */
static inline uint64_t go_return_distance(uint64_t cfa_offset)
{
    return HAS_LINK_REGISTER ? cfa_offset : WORD_SIZE;
}
