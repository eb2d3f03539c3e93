/* A small machine of the test's own: namespaces for PIDs, mounts and the network, and a cgroup.
 * Commands that look at every process are run only in here. */
#pragma once

#include "tests/harness/child.h"

/* Skips the test where it cannot be made. `init` is a line for sh that becomes PID 1 and prints a
 * line when it is ready; or NULL for one that only waits. */
void machine_start(const char *init);

/* Ends all its processes, and removes its cgroups. */
void machine_end(void);

/* For the process that ran a test, since one that fails never reaches machine_end(). False if they
 * stay in use. */
bool machine_remove_cgroups(pid_t runner);

/* Goes before a command to run it in the machine. */
const char *machine_prefix(void);

/* Like run(), run_ok() and child_start(), in the machine. A child's `pid` is not the command's. */
PRINTF_LIKE(1) struct result machine_run(const char *format, ...);
PRINTF_LIKE(1) struct result machine_run_ok(const char *format, ...);
PRINTF_LIKE(1) struct child machine_child(const char *format, ...);

struct machine_process {
    struct child child;
    pid_t pid; /* as the machine numbers it */
};

/* Starts a program, and waits for its first line. `cgroup` is a path below the machine's own, which
 * is made if need be; or NULL. */
struct machine_process machine_target(const char *cgroup, const char *command);

/* The folder of such a path. */
const char *machine_cgroup(const char *cgroup);
