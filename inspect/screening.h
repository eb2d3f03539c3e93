/* Looks briefly at many processes, to find those that a dump need not read or may not. */
#pragma once

#include "profile/dump.h"

/* Gives the rest of the array `pids` as an array, and counts the others in the dump. With
 * `skips_idle`, those are also processes in which every thread sleeps, polls or awaits a connection
 * or a signal, unless they are frozen. A wait that leads to one of them still brings it into the
 * dump. */
pid_t *screening_choose(struct dump *dump, const pid_t *pids, bool skips_idle);

/* Notes the kernel threads that are in D state, since they are often what others wait for. */
void screening_add_kernel_threads(struct dump *dump);
