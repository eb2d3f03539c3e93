/* Finds the threads that wait on a FUSE or network mount which does not answer.
 *
 * A slow mount must not be called a dead one. So a mount is named only if, for a whole second, none
 * of the threads that wait on it runs, and a request of our own gets no answer either. */
#pragma once

#include "inspect/inspected_process.h"

/* Sets `mount` in the waits of such threads, which must have been described. `processes` is an
 * array. It takes no time unless some thread waits on such a mount. */
void mount_waits_find(struct dump *dump, const struct inspected_process **processes);
