/* Passes one or two descriptors over a Unix socket. Safe in a signal handler. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Never waits. The second may be -1. */
bool fd_passing_send(int socket, const int fds[2]);

/* Changes only as many of `fds` as came. `flags` is 0 or MSG_DONTWAIT. */
void fd_passing_receive(int socket, int fds[2], int flags);
