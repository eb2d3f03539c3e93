/* Reads all goroutines of a Go program, with no stop, and groups those that are alike.
 *
 * A goroutine may run, or have its stack moved, while it is read. So its g is read before and after
 * its stack, and the stack counts only if nothing changed. Every pointer is untrusted: time and
 * memory are bounded, and what is left out is counted. */
#pragma once

#include "base/interner.h"
#include "base/scope.h"
#include "runtime/go/locations.h"
#include "unwind/walk.h"

enum {
    GO_MOST_GOROUTINES = 2 << 20,
    GO_MOST_WALKED_FRAMES = 16 << 20, /* in all goroutines, with inlined calls */
    GO_MOST_KEPT_FRAMES = 1 << 20,    /* likewise in all groups */
    GO_NO_LOCATION = INT32_MAX,
};

/* Equal bytes mean the same group. The numbers are those of go_locations. */
struct go_group {
    uint32_t status, wait_reason;
    uint32_t end;               /* an enum walk_end */
    uint32_t created_at, start; /* or GO_NO_LOCATION */
    uint32_t depth;
    uint32_t frames[]; /* innermost first */
};

struct go_goroutine {
    uint64_t address;
    uint64_t id, parent; /* the latter is 0 if unknown */
    uint32_t group;
    uint64_t mark;   /* changes when it runs */
    uint64_t object; /* the lock's semaphore, or the channel that it sends on; or 0 */
    bool has_run, is_in_moving_queue; /* see go_goroutine_reader_look_again() */
};

struct go_goroutine_reader {
    const struct go_program *program;
    struct go_locations locations;
    struct interner groups;
    struct go_goroutine *goroutines; /* array */
    size_t damaged;                  /* entries of the list that are no goroutines */
    size_t skipped;                  /* entries that a limit left unread */
};

/* `threads` is an array: only a thread's own stack shows where a running goroutine is. Gives NULL
 * if the list itself cannot be read. `program` must outlive the result. */
struct go_goroutine_reader *go_goroutine_reader_create(const struct go_program *program,
                                                       const struct walk *threads,
                                                       struct error *error);
void go_goroutine_reader_destroy(struct go_goroutine_reader *reader);
DECLARE_OWNED(go_goroutine_reader);

static inline const struct go_group *
go_goroutine_reader_group(const struct go_goroutine_reader *reader, uint32_t number)
{
    return reader->groups.entries[number].bytes;
}

/* Finds which goroutines have run since, and which wait on the same object as one that has.
 * `is_wanted` has a flag for each group. */
void go_goroutine_reader_look_again(struct go_goroutine_reader *reader, const bool *is_wanted);
