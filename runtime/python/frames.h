/* Copies the few words of a thread's Python frames that change as it runs. */
#pragma once

#include "runtime/python/layout.h"

/* With no code it is an entry: the frames before it, back to the last entry, are run by the call of
 * the evaluation loop in whose C frame `address` lies. There are none before 3.11. */
struct python_frame {
    uint64_t address, code;
    uint64_t instruction; /* an address, or before 3.11 a number of bytes into the code */
    uint64_t copy;        /* which of the code's copies that is in */
};

/* Where to find one thread's frames. */
struct python_plan {
    const struct python_layout *layout; /* NULL if there is nothing to copy */
    uint64_t state, ident;
};

enum python_copy_end {
    PYTHON_NOT_COPIED, /* or the state is no longer that thread's */
    PYTHON_WHOLE,
    PYTHON_TOO_DEEP,
    PYTHON_TORN,
};

struct python_copy {
    enum python_copy_end end;
    const struct python_frame *frames; /* innermost first */
    size_t count;
};

enum { PYTHON_MOST_FRAMES = 1 << 15 };

/* `frames` has room for `room`. Safe in a signal handler. */
struct python_copy python_frames_copy(struct python_plan plan, struct remote remote,
                                      struct python_frame *frames, size_t room);

/* Of `copy`, what held all the time between two other copies of a thread that was running: the
 * outer frames, up to the first that has moved. */
struct python_copy python_frames_common(struct python_copy copy, struct python_copy other);
