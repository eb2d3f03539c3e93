/* Finds the machine code that a saved profile sampled. Another build's would be shown with costs
 * that are not its own, so only a file with the same build id will do. */
#pragma once

#include "symbolize/debug_files/debug_search.h"
#include "symbolize/elf/module.h"

/* From `path`, from the search's places, or for "[vdso]" from this process. `search` may be NULL.
 * The result has one reference. */
struct module *saved_code_open(const char *path, const char *build_id,
                               const struct debug_search *search, struct error *error);
