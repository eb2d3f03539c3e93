/* Tells the code of the standard libraries and runtimes from a program's own. */
#pragma once

#include <stdbool.h>

/* `module` and `file` are paths, and may be NULL. */
bool standard_library_has(const char *function, const char *module, const char *file);
