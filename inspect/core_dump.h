/* Makes a dump from a core file, by the same steps as dump_collect.h takes for live processes. It
 * asks this machine nothing about the core's processes. */
#pragma once

#include "inspect/dump_collect.h"

struct core_request {
    const char *path;
    const char *program, *sysroot; /* or NULL */
};

/* Only `arguments`, `strings` and `search` are used of the options. */
struct dump *core_dump_read(const struct core_request *request,
                            const struct dump_collect_options *options, struct error *error);
