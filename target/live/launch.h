/* Runs the command of `record -- COMMAND`. It gets our streams, signal dispositions and limits as
 * they were given to us, and is never killed for our sake. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct launch {
    pid_t pid;
    int control_fd; /* -1 once the command has been started */
    char **words;
};

/* Forks a child that waits to be started. Call it before changing anything that is inherited. */
bool launch_prepare(struct launch *launch, char **words, struct error *error);

/* Returns once the command has been executed. On failure, `*status` is a shell's: 127 or 126. */
bool launch_start(struct launch *launch, int *status, struct error *error);

/* Dismisses a child that was never started. Harmless on a zeroed launch. */
void launch_cancel(struct launch *launch);

/* The wait status of a command that has ended, which is left to be reaped. */
bool launch_peek_status(const struct launch *launch, int *wait_status);

/* A wait status as a shell gives it. */
int launch_exit_status(int wait_status);
