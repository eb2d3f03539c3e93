/* The walk itself: a pure function of registers, stack bytes and a source of rules. */
#pragma once

#include "unwind/walker_state.h"

struct walker walker_start(struct code_map code, const struct snapshot *snapshot,
                           struct rule_source rules, struct walk_frame *frames);

/* Adds the frame that the registers describe, and its callers. After WALK_UNKNOWN_REGISTER the
 * registers are still those of the last frame. */
enum walk_end walker_run(struct walker *walker);

/* Goes on after WALK_UNKNOWN_REGISTER, with a value for the register. */
enum walk_end walker_resume(struct walker *walker, unsigned number, uint64_t value);

struct code_place walker_frame_place(const struct walker *walker, size_t index);

/* Whether each frame from `first` on makes a call that can lead to the one before it. */
bool walker_frames_are_linked(const struct walker *walker, size_t first, bool *crossed_signal);
