/* Tells a program's own frames from those of the standard libraries and runtimes. */
#pragma once

#include "profile/dump.h"

bool program_frames_is_standard_library(const struct dump_frame *frame);

/* The frame nearest the leaf that is the program's own code; failing that, the nearest outside the
 * standard libraries, or the leaf. NULL if there are no frames. */
const struct dump_frame *program_frames_innermost(const struct dump_thread *thread);
