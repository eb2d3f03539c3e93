/* A place is a stack at which threads wait, in any number of processes. */
#pragma once

#include "report/dump/thread_groups.h"
#include "report/dump/wait_purpose.h"

/* The most unusual first. */
enum standing {
    STANDING_HELD_UP, /* by a lock or the kernel, or far deeper in some work than an idle peer */
    STANDING_IN_TURN, /* by a lock that idle workers may be passing round */
    STANDING_UNKNOWN,
    STANDING_IDLE, /* for input or a connection */
};

struct place {
    thread_list threads;
    enum wait_purpose purpose;
    enum standing standing;
    size_t depth; /* in calls of the program and its own libraries */
    /* Both are among the first thread's frames, or NULL. */
    const struct dump_frame *telling; /* the innermost with a name, past any generic wrappers */
    const struct dump_frame *parting; /* in which it parts from an idle peer */
};
