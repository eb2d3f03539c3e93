/* A place is a stack at which threads wait, in any number of processes. This ranks a dump's places,
 * so that threads which are held up come before those that have nothing to do. */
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

struct places {
    struct place *all;          /* array */
    struct place_member *index; /* array, by tid */
};

/* Borrows from the dump. */
struct places places_find(const struct dump *dump);
void places_clear(struct places *places);

/* NULL if the thread is running or stopped. */
const struct place *places_of(const struct places *places, const struct dump_thread *thread);

/* Splits `threads` by stack, and orders the lists by how unusual and how large they are. */
thread_list *places_rank(const struct places *places, const struct dump *dump, thread_list threads);
