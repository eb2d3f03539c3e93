/* What a group of goroutines is doing, going by the runtime's state and by its frames. */
#pragma once

#include "profile/goroutines.h"
#include "runtime/go/goroutine_reader.h"

/* The word that Go's own tracebacks have in brackets. Borrowed from the program. */
const char *go_groups_state(const struct go_goroutine_reader *reader, const struct go_group *group);

enum goroutine_wait go_groups_wait(const struct go_goroutine_reader *reader,
                                   const struct go_group *group);

/* Whether the runtime started them for itself, and they run none of the program's code. */
bool go_groups_is_runtime(const struct go_goroutine_reader *reader, const struct go_group *group);

struct go_frame {
    uint32_t location, line; /* a number of go_locations, and a position in its lines */
};

/* The frames that Go shows, as an array: those of the wrappers that its compiler adds are left out.
 */
struct go_frame *go_groups_frames(const struct go_goroutine_reader *reader,
                                  const struct go_group *group);
