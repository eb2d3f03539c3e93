/* Where in a function its cost lies: by source line, or by instruction. */
#pragma once

#include "report/printer.h"
#include "symbolize/debug_files/debug_search.h"

struct annotate_options {
    const char *pattern;
    bool instructions;
    const char **source_directories; /* array */
    const struct warner *warner;     /* for missing and changed files; may be NULL */
};

/* Writes nothing if it fails. `search` may be NULL. */
bool annotate_write(const struct printer *printer, const struct annotate_options *options,
                    const struct debug_search *search, struct error *error);
