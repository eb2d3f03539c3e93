/* The frames of a language's own functions in one thread, and where they go in its native stack. */
#pragma once

#include <stddef.h>

#include "profile/profile.h"

enum { LANGUAGE_LONGEST_THREAD_NAME = 128 };

enum language_outcome {
    LANGUAGE_FINAL,
    LANGUAGE_AGAIN, /* more is known of the thread now, and a new copy would have frames */
    LANGUAGE_LATER, /* that may be so after a while */
};

struct language_frame {
    const char *name, *file; /* raw bytes from the target */
    uint32_t line, first_line;
    /* The native frame that runs it, so it goes just inside that. The walk's depth if that frame is
     * beyond the end of a cut walk. */
    size_t position;
};

struct language_stack {
    enum code_kind kind;
    const struct language_frame *frames; /* innermost first */
    size_t depth;
    bool is_partial; /* the innermost frame stands for calls that could not be read */
    bool is_cut;     /* the outermost calls are missing */
};
