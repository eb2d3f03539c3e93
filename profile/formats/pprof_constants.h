/* Constants that pprof's writer and reader share. Saved files hold them: never change one. */
#pragma once

#include "profile/profile.h"

/* Raised only for a change that an older reader would misread. */
enum { PPROF_VERSION = 1 };

/* Comments for what pprof has no field for. Its own tools hide those that start with '#'. A note on
 * an entry is "ID\nNAME\nVALUE", so that it lapses if another tool renumbers the entries. */
#define PPROF_NOTE_VERSION "#stacktap format "
#define PPROF_NOTE_COMMAND "#stacktap command "
#define PPROF_NOTE_ALIASES "#stacktap aliases "
#define PPROF_NOTE_KIND "#stacktap kind "

static inline const char *pprof_kind_name(enum code_kind kind)
{
    static const char *const names[] = {
        [CODE_UNKNOWN] = "unknown", [CODE_PROGRAM] = "program", [CODE_LIBRARY] = "library",
        [CODE_KERNEL] = "kernel",   [CODE_JIT] = "jit",
    };
    return names[kind];
}
