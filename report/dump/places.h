/* Finds and ranks a dump's places, so that threads which are held up come before those that have
 * nothing to do. */
#pragma once

#include "report/dump/place.h"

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
