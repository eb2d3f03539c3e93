/* Keeps track of which processes a few selectors match, at a cost that hardly grows with the number
 * of processes on the host.
 *
 * Most processes get their name, cgroup and sockets soon after they start. So a scan reads new and
 * young processes and those that matched by name, but only a few others, in turn. And since ids are
 * handed out in order, new processes can mostly be found without listing /proc. */
#pragma once

#include "target/live/selector.h"

struct process_match {
    pid_t pid;
    size_t selector; /* its position */
};

/* Zeroed, but for `selectors` and `users`, before the first scan. */
struct process_scanner {
    struct selector *selectors;    /* array, which it owns */
    const uid_t *users;            /* array, borrowed: whose processes may match; NULL for all */
    struct process_match *matches; /* array, by PID; never this process or its workers */
    size_t processes_read;         /* by the last scan */

    struct known_process *known; /* array, by PID */
    size_t turn;
    pid_t newest; /* the last id that the kernel had handed out */
};

void process_scanner_scan(struct process_scanner *scanner);
void process_scanner_clear(struct process_scanner *scanner);

/* Whether the last scan knew of the process, and found that nothing matches it. */
bool process_scanner_rejects(const struct process_scanner *scanner, pid_t pid);

/* After a scan. Fails if a selector is ambiguous, or with `needs_all`, if one matched nothing. */
bool process_scanner_check(struct process_scanner *scanner, bool needs_all, struct error *error);
