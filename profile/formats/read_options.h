/* How a saved profile is to be read. */
#pragma once

#include "profile/formats/folded.h"

struct read_options {
    struct folded_options folded; /* its `keeps_order` applies to any text */
    const char *event;            /* of perf's events or pprof's sample types; NULL for the usual */
    bool shows_threads;           /* so perf's stacks need not start with their thread's name */
};
