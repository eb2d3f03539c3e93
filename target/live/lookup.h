/* Finds the processes that a user means by a PID or a name. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

bool lookup_is_pid(const char *target);

/* The live processes called exactly `name`, never our own, as an array that the caller frees.
 * The kernel keeps 15 bytes of a name; a longer one is checked against the command line. */
pid_t *lookup_name(const char *name);

/* Whether the process is alive, and is one that lookup_name() would give. */
bool lookup_is_called(pid_t pid, const char *name);

/* The same as lookup_name() for a PID or a name; a thread's id stands for its process. Fails if
 * nothing matches, or if several do and `all` is false. */
pid_t *lookup_target(const char *target, bool all, struct error *error);

/* The same for an array of targets. */
pid_t *lookup_targets(const char **targets, bool all, struct error *error);

/* Those of all its threads, as an array that the caller frees. */
pid_t *lookup_children(pid_t parent);

/* A copy of the array `pids`, followed by their present descendants if those are wanted. */
pid_t *lookup_family(const pid_t *pids, bool with_descendants);
