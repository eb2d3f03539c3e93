/* How our own file descriptors are shared out.
 *
 * One rule holds for all that are kept open on a target's behalf: none has a number in the top
 * quarter of the limit. The kernel hands out the lowest free number, so that many are always left
 * for outputs, for the sockets of workers and proxies, and for files that are open for a moment. */
#pragma once

#include <stdbool.h>

/* Whether the rule allows this open descriptor to be kept. False for -1. */
bool descriptor_budget_allows(int fd);

/* Whether it would allow the next one to be opened. */
bool descriptor_budget_has_room(void);

/* Within the rule, a count of those that only save time, so that they leave room for modules.
 * Without them, a file in /proc is opened for each read. */
struct descriptor_budget {
    long spare;
    long for_perf; /* how far below zero perf events may take `spare` */
    long promised; /* to threads that are yet to be read, for the file that they will need most */
};

/* First raises the process's limit as far as it may. */
struct descriptor_budget descriptor_budget_create(void);

/* Grows the kernel's table of descriptors for the threads in `task_directory`. Each time that it
 * doubles in a process with two threads, the kernel sleeps for many milliseconds. */
void descriptor_budget_prepare(const struct descriptor_budget *budget, int task_directory);
