/* Takes the processes that have nothing to tell out of a dump of a whole machine. */
#pragma once

#include "profile/dump.h"

/* Keeps those that run, are stopped, in D state, in trouble or wait for a lock, and those whose
 * reply is awaited, with their clients. The others are counted in `left_out`, and leave the causes
 * too. */
void idle_processes_drop(struct dump *dump);
