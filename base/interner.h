/* Keeps one copy of each distinct run of bytes, and numbers them from 0 in order of arrival.
 * Copies never move, are aligned to 4 bytes and are followed by a NUL, so they serve as C strings
 * and as arrays of ids. A zeroed interner is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/id_index.h"

struct interned {
    const void *bytes;
    size_t size;
};

struct interner {
    struct interned *entries; /* array, by id */
    struct id_index index;
    char **chunks; /* array */
    char *free_space;
    size_t free_size;
};

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size);

/* For bytes that the caller knows to be new. They are not hashed until something is looked up. */
uint32_t interner_append(struct interner *interner, const void *bytes, size_t size);

/* Adds a string, and gives the copy. */
const char *interner_keep(struct interner *interner, const char *text);

/* A lookup in a large interner misses the CPU's cache three times. These two take up to
 * INTERNER_BATCH items at once and prefetch, so that the misses overlap (`make bench ONLY=day`, and
 * `ONLY=svg`). interner_prefetch() only prefetches, for later calls of interner_add(). */
enum { INTERNER_BATCH = 64 };
void interner_add_batch(struct interner *interner, const struct interned *items, size_t count,
                        uint32_t *ids);
void interner_prefetch(const struct interner *interner, const struct interned *items, size_t count);

/* A batch of lists of ids that lie end to end: each from `starts[i]` up to `starts[i + 1]`. */
void interner_add_lists(struct interner *interner, const uint32_t *lists, const size_t *starts,
                        size_t count, uint32_t *ids);

size_t interner_count(const struct interner *interner);

/* Frees every copy and leaves the interner empty. */
void interner_clear(struct interner *interner);
