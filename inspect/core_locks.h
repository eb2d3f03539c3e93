/* Finds the holders of the locks in a core. Unlike in lock_moment.h, nothing moves. */
#pragma once

#include "inspect/inspected_process.h"
#include "target/core/core_process.h"

/* Sets each thread's `lock`, and `is_unchanged` for those that would have gone on waiting. */
void core_locks_find(const struct inspected_process *process, const struct core_process *core);
