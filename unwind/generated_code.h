/* Lets a runtime find the callers of code that it generated, which is in no file. */
#pragma once

#include "unwind/snapshot.h"
#include "unwind/walk.h"

#define GENERATED_STEPPED WALK_NOT_RECORDED

struct generated_code;

/* Changes `frame` into its caller's and gives GENERATED_STEPPED. WALK_NO_RULE leaves the step to
 * the frame pointer, and anything else ends the walk. */
typedef enum walk_end generated_step(struct generated_code *code, const struct snapshot *snapshot,
                                     struct frame_state *frame, uint64_t *missing_address);

struct generated_code {
    generated_step *step;
};
