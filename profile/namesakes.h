/* Tells apart a language's functions that have one name but different files. Nearly every Python
 * module has a `<module>`, and many have a `run` or a `wrapper`. A zeroed set is empty. */
#pragma once

#include "profile/language.h"

struct namesakes {
    struct interner endings; /* a name, a NUL, and the end of a path */
    uint32_t *counts;        /* array, beside them: of different paths with that ending */
    struct interner functions;
};

void namesakes_clear(struct namesakes *namesakes);

/* Adds a profile's functions, of which the native ones count as being in one file. */
void namesakes_add(struct namesakes *namesakes, const struct profile *profile);

/* The shortest end of `file` that no namesake's has; "" if there is no namesake. */
const char *namesakes_ending(struct namesakes *namesakes, const char *name, const char *file);
