/* What a Go program's table says about each address that its goroutines are at. Many goroutines
 * share few addresses, so each is looked up once, and has a number. */
#pragma once

#include "base/id_index.h"
#include "runtime/go/program.h"
#include "symbolize/elf/go_lines.h"

struct go_location {
    uint64_t pc;
    bool is_caller; /* `pc` is a return address */

    uint64_t function_start; /* in the process */
    uint32_t frame_size;
    bool has_frame_size;
    bool is_top;            /* the function that a goroutine returns to */
    bool leaves_go;         /* its frame size holds only at the place where it saved sp */
    bool is_injected;       /* a signal handler made the goroutine call it */
    bool waits_on_argument; /* its first is a semaphore or a channel, which it needs on waking */
    struct go_line *lines;  /* array, never empty */
};

/* Start with only `program` set. */
struct go_locations {
    const struct go_program *program;
    struct go_location *all; /* array, by number */
    struct id_index index;
    size_t size; /* of the lines, roughly, in bytes */
};

void go_locations_clear(struct go_locations *locations);

/* False if `pc` is in none of the program's functions, or there is no room for it. */
bool go_locations_find(struct go_locations *locations, uint64_t pc, bool is_caller,
                       uint32_t *number);

bool go_locations_are_full(const struct go_locations *locations);
