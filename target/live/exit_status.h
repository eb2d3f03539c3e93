/* How a process ended, for one that need not be our child. A zombie shows it in /proc. Once its
 * parent has reaped it, only a pidfd that was opened earlier does, from Linux 6.15. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A descriptor for exit_status_read(); -1 if this kernel's would be of no use. */
int exit_status_open(pid_t pid);

/* As wait() would give it, but that it may lack the flag for a core if the process had several
 * threads. False if it is still running, or nothing shows. `pidfd` may be -1. */
bool exit_status_read(pid_t pid, uint64_t start_ticks, int pidfd, int *status);
