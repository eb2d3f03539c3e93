/* Where a process's goroutines wait, for the summary: those that wait in one way at one line of the
 * program are taken together, whatever called it. Those whose lock or channel moves are kept apart
 * from the rest. */
#pragma once

#include "profile/dump.h"

enum goroutine_standing {
    GOROUTINES_STUCK_AT_LOCK, /* they wait for locks that none got between two looks */
    GOROUTINES_PILED_UP,      /* likewise, many cannot send */
    GOROUTINES_CONTENDING,    /* many wait for a lock or a channel that moves */
    GOROUTINES_ORDINARY,      /* as idle or busy goroutines are, however many */
};

struct goroutine_place {
    const struct dump_process *process;
    const struct goroutine_group *group; /* the first of those here */
    const struct dump_frame *frame;      /* the one to look at; NULL if they have none */
    bool is_moving;
    size_t count, moved;
    enum goroutine_standing standing;
};

/* An array for all processes, those that stand still first, and then by size. The runtime's own are
 * left out. */
struct goroutine_place *goroutine_places_find(const struct dump *dump);

/* The process's groups as an array: those that are held up, the others, and last the runtime's. */
const struct goroutine_group **goroutine_places_order_groups(const struct goroutines *goroutines);

/* Whether Go's tracebacks leave this function out. */
bool goroutine_places_is_internal(const char *function);
