/* Finds the machine code that a saved profile sampled. Another build's would be shown with costs
 * that are not its own, so only a file with the same build id will do. */
#pragma once

#include "symbolize/debug_files/debug_search.h"
#include "symbolize/elf/module.h"

/* In a parse worker, before the sandbox. `saved` is from module_create_saved(), with a build id.
 * The code comes from it, from the search's places, or for "[vdso]" from this process. `search` may
 * be NULL. The result is open, and has a reference of its own. */
struct module *saved_code_open(struct module *saved, const struct debug_search *search,
                               struct error *error);
