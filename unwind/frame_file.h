/* Finds a module's separate debug file if that has a .debug_frame, while we sample. A proxy looks
 * in each place in turn, so that one which hangs costs one wait and hides no other. Nothing is
 * downloaded. */
#pragma once

#include "symbolize/debug_files/debug_search.h"

struct frame_file {
    int handle;               /* see base/regular_file.h; -1 if there is no such file */
    struct blockage blockage; /* what a call that uses it may block on */
};

/* `search` may be NULL. The caller closes the handle. */
struct frame_file frame_file_find(const struct module *module, const struct debug_search *search);
