/* Holds back standard error, so that no warning scribbles over the screen or comes again with
 * every window. The descriptor itself is diverted, since naming's workers write to it too. */
#pragma once

#include <stdio.h>

#include "base/interner.h"

struct notices {
    FILE *held; /* NULL if nothing is diverted */
    int real_fd;
    struct interner lines;
    size_t printed;
};

struct notices notices_divert(void);

/* The newest distinct line, or NULL. Clean and borrowed. */
const char *notices_latest(struct notices *notices);

/* Passes on the lines that have not been printed yet. */
void notices_print(struct notices *notices);

/* Prints the rest, and gives standard error back. */
void notices_restore(struct notices *notices);
