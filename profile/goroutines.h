/* The goroutines of a Go process in a dump. Strings belong to the dump, and are clean. */
#pragma once

#include <stddef.h>

#include "profile/labels.h"

struct dump_frame;

enum goroutine_wait {
    GOROUTINE_OTHER,
    GOROUTINE_RUNNING,
    GOROUTINE_RUNNABLE,
    GOROUTINE_SYSTEM_CALL, /* or a call into C */
    GOROUTINE_RECEIVE,
    GOROUTINE_SELECT,
    GOROUTINE_IO,
    GOROUTINE_SLEEP,
    GOROUTINE_CONDITION,
    GOROUTINE_WAIT_GROUP,
    GOROUTINE_SEND,
    GOROUTINE_NIL_CHANNEL,
    GOROUTINE_MUTEX,
    GOROUTINE_READ_LOCK,
    GOROUTINE_WRITE_LOCK,
    GOROUTINE_WAIT_COUNT
};

static inline bool goroutine_wait_is_lock(enum goroutine_wait wait)
{
    return wait == GOROUTINE_MUTEX || wait == GOROUTINE_READ_LOCK || wait == GOROUTINE_WRITE_LOCK;
}

/* Whether it holds up work that is in hand. An idle goroutine waits in any of the other ways. */
static inline bool goroutine_wait_holds_up(enum goroutine_wait wait)
{
    return goroutine_wait_is_lock(wait) || wait == GOROUTINE_SEND || wait == GOROUTINE_NIL_CHANNEL;
}

struct goroutine {
    uint64_t id, parent; /* the latter is 0 if unknown, as before Go 1.21 */
};

/* Goroutines with the same state, stack and creator. */
struct goroutine_group {
    const char *state; /* in the runtime's words, such as "chan send" */
    enum goroutine_wait wait;
    bool is_runtime; /* the runtime's own, such as the collector's workers */
    enum walk_end walk_end;
    struct dump_frame *frames; /* array, leaf first */
    struct dump_frame
        *created_by;           /* an array of the `go` statement; empty for the first goroutine */
    struct goroutine *members; /* array, by id; never empty */
    size_t moved;              /* how many of those that were held up had run by a second look */
    size_t in_moving_queue;    /* those, and any that wait for the same lock or channel */
};

struct goroutines {
    const char *version;            /* such as "go1.22.3"; or NULL */
    const char *problem;            /* why some or all are missing; or NULL */
    int64_t second_look;            /* how much later that came; 0 if there was none */
    struct goroutine_group *groups; /* array */
};

/* `goroutines` may be NULL. */
void goroutines_destroy(struct goroutines *goroutines);

/* The word used in JSON. */
const char *goroutine_wait_name(enum goroutine_wait wait);
