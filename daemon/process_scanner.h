/* Keeps track of which processes have one of a few names, at a cost that hardly grows with the
 * number of processes on the host.
 *
 * Most processes get their name soon after they start. So a scan reads the names of new and young
 * processes and of those that matched last time, but only of a few others, in turn. And since
 * ids are handed out in order, new processes can mostly be found without listing /proc. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct process_match {
    pid_t pid;
    size_t name; /* its position in `names` */
};

/* Zeroed, but for `names` and `users`, before the first scan. */
struct process_scanner {
    const char **names; /* array, borrowed; a NULL in it matches nothing */
    const uid_t *users; /* array, borrowed: whose processes may match; NULL for anyone's */
    struct process_match *matches; /* array, by PID; never this process or its children */
    size_t names_read;             /* by the last scan */

    struct known_process *known; /* array, by PID */
    size_t turn;
    pid_t newest; /* the last id that the kernel had handed out */
};

void process_scanner_scan(struct process_scanner *scanner);
void process_scanner_clear(struct process_scanner *scanner);
