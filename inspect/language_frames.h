/* The frames of a thread's language, in a dump. They are kept apart from the native ones, by which
 * waits and arguments are worked out, and are merged with them last. */
#pragma once

#include "inspect/inspected_process.h"
#include "profile/language.h"

/* Replaces the thread's. Their texts go into the dump. */
void language_frames_keep(struct dump *dump, struct inspected_thread *thread,
                          const struct language_stack *stack);

/* Merges them into each thread's entry, and gives it its name in the language. */
void language_frames_merge(struct dump *dump, const struct inspected_process *process,
                           enum frames_choice choice, const struct warner *warner);
