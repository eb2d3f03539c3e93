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
size_t interner_count(const struct interner *interner);

/* Frees every copy and leaves the interner empty. */
void interner_clear(struct interner *interner);
