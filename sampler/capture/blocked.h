/* Reads a blocked thread without stopping it, and checks that it did not run meanwhile. */
#pragma once

#include "sampler/capture/reader_state.h"

enum attempt { ATTEMPT_DONE, ATTEMPT_AGAIN, ATTEMPT_NEEDS_STOP, ATTEMPT_AWAITS_STOP };

/* `mark` was read before `place`, and is brought up to date. */
enum attempt blocked_read(struct reader *reader, struct thread_capture *capture,
                          const struct blocked_place *place, struct run_mark *mark);

/* Whether the mode allows a stop, and the thread would not notice one. */
bool blocked_may_stop(const struct reader *reader, struct thread_capture *capture,
                      const struct system_call *call);

/* Keeps the registers that a stop gave, for as long as the thread stays where it is. */
void blocked_remember(struct thread_capture *capture, const struct snapshot *snapshot,
                      const struct walk *walk, struct run_mark mark);
