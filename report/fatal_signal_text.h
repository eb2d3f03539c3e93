/* The end of a process by a signal, in words. The caller frees each text. */
#pragma once

#include "profile/fatal_signal.h"

/* "SIGSEGV", or "signal 40" for one without a name. */
char *fatal_signal_name(int number);

/* Such as "process 7 was killed by SIGKILL". */
char *fatal_signal_text(struct fatal_signal signal);
