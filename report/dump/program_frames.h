/* Tells a program's own frames from those of the standard libraries and runtimes. */
#pragma once

#include "profile/dump.h"

bool program_frames_is_standard_library(const struct dump_frame *frame);

/* Of the program or its libraries: neither the kernel's nor a standard library's. */
bool program_frames_is_own(const struct dump_frame *frame);

/* The same, less inlined calls, so that a count does not depend on debug data. */
bool program_frames_is_own_call(const struct dump_frame *frame);

/* False for an address, and for a stand-in such as "[jit]". */
bool program_frames_has_name(const struct dump_frame *frame);

/* The frame nearest the leaf that is the program's own code; failing that, the nearest outside the
 * standard libraries, or the leaf. NULL if there are no frames. */
const struct dump_frame *program_frames_innermost(const struct dump_thread *thread);

/* In a shared library, or in a package of a language. */
bool program_frames_is_in_library(const struct dump_frame *frame);

/* The inner one, unless that is NULL or only the outer is a language's. */
const struct dump_frame *program_frames_more_telling(const struct dump_frame *inner,
                                                     const struct dump_frame *outer);

/* That of the thread's outermost frame of a language, or CODE_UNKNOWN. */
enum code_kind program_frames_language(const struct dump_thread *thread);

/* Whether it is native code of that language's runtime, which says less than the frames that call
 * it. */
bool program_frames_is_runtime(enum code_kind language, const struct dump_frame *frame);
