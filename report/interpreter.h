/* Notices a profile that is mostly an interpreter's loop, whose language stacktap does not read. */
#pragma once

#include "profile/profile.h"

struct interpreter {
    uint32_t mapping;            /* 0 if there is none */
    const char *language, *peer; /* the latter is a profiler that reads it, or NULL */
    double share;                /* of the CPU time */
};

struct interpreter interpreter_find(const struct profile *profile);

/* One sentence, which the caller frees; or NULL. */
char *interpreter_note(const struct profile *profile);
