/* The signals that a process handles. A set has bit 0 for signal 1. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

uint64_t signals_set_of(long number);

/* Those that have a handler, and that a fault or the C library does not raise. */
uint64_t signals_handled(pid_t pid);

/* Those that its POSIX timers send. The kernel shows neither alarm() nor whether a timer is armed.
 */
uint64_t signals_of_timers(pid_t pid);
