/* Groups threads that would be printed the same, so that a pool of any size is shown once. */
#pragma once

#include "profile/dump.h"

typedef const struct dump_thread **thread_list; /* array */

/* What members must share. */
enum group_by {
    SAME_STACK = 1,
    SAME_LOCATION = 2, /* the first frame of the program's own code */
    SAME_WAIT = 4,
    SAME_ARGUMENTS = 8,
    SAME_BUSY_FRAME = 16,
    ANY_PROCESS = 32, /* else no group spans two processes */
};

/* An array of lists, none empty, in the order of `threads`. */
thread_list *thread_groups_make(const struct dump *dump, thread_list threads, unsigned group_by);
