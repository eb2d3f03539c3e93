/* Buffers standard error, so that warnings neither garble the screen nor repeat with every window.
 * The descriptor itself is redirected, since the symbolizer's child processes write to it too. */
#pragma once

#include <stdio.h>

#include "base/interner.h"

struct stderr_buffer {
    FILE *held; /* NULL if nothing is diverted */
    int real_fd;
    struct interner lines;
    size_t printed;
};

struct stderr_buffer stderr_buffer_start(void);

/* The newest distinct line, or NULL. Clean and borrowed. */
const char *stderr_buffer_latest(struct stderr_buffer *stderr_buffer);

/* Says that the user has seen the lines so far, which are then neither shown nor printed. */
void stderr_buffer_dismiss(struct stderr_buffer *stderr_buffer);

/* Passes on the lines that have not been printed yet. */
void stderr_buffer_print(struct stderr_buffer *stderr_buffer);

/* Prints the rest, and gives standard error back. */
void stderr_buffer_restore(struct stderr_buffer *stderr_buffer);
