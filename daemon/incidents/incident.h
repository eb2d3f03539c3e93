/* A deadlock, abandoned lock or stall, in words, ready to be saved. */
#pragma once

#include <stdlib.h>
#include <sys/types.h>

#include "store/entry.h"

struct incident {
    enum entry_kind kind;
    pid_t pid;     /* the sampled process that it is about */
    char *summary; /* one clean line, for the log */
    char *text, *json;
};

static inline void incident_clear(struct incident *incident)
{
    free(incident->summary);
    free(incident->text);
    free(incident->json);
}
