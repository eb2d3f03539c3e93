/* Reads a string as Java and JavaScript keep it: in Latin-1, or in UTF-16. */
#pragma once

#include "target/live/remote.h"

struct remote_text {
    uint64_t address;
    size_t length; /* in units of one byte, or two if it is wide */
    bool is_wide;
};

/* Adds it in UTF-8 to `text`, as far as that has room. */
void unicode_append(struct remote remote, struct remote_text source, char *text, size_t size);
