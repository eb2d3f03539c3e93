/* The least that a ptrace sampler does: seize, stop, copy registers and 8 KiB of stack, detach. It
 * unwinds nothing. */
#pragma once

#include <sys/types.h>

/* Takes that many samples at 99 Hz. Gives its CPU time for one, sleeping included, in µs. */
double bare_loop_run(pid_t tid, int samples);
