/* The places in which a parse worker has hung: a mount, a folder of debug files. Later workers keep
 * out of one until that worker has died, or for some seconds if it dies at once. So a hung place
 * costs one wait and one process, however many files are in it. For one thread at a time. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct file_place {
    uint64_t id;
    char name[320]; /* the subject of "... does not answer" */
};

/* One that its name identifies. */
PRINTF_LIKE(1) struct file_place file_place_named(const char *format, ...);

/* Warns, unless it has done so lately. Takes `socket`, which hangs up when the worker has died. */
void hung_places_add(const struct file_place *place, int socket, const struct warner *warner);

/* Lets go of those that are worth another try. Gives whether any is left. */
bool hung_places_update(void);

/* As of the last update, which for a worker is its parent's. */
bool hung_places_contain(uint64_t id);
