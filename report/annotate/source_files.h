/* The text of source files. Their paths come from debug data, so neither those nor the contents
 * are trusted. Each file is read once, and what is wrong with it is warned of once. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/interner.h"

/* Set the first three fields, and zero the rest. */
struct source_files {
    const char **directories; /* array, borrowed: looked in before a file's own path */
    int64_t recorded;         /* nanoseconds since 1970; 0 if unknown */
    const struct warner *warner;

    struct interner paths;
    struct source_file *files; /* array, beside the paths */
    size_t bytes_held;
};

void source_files_clear(struct source_files *sources);

/* A line, counted from 1, that is safe to show and has no tabs; or NULL. The caller frees it. */
char *source_files_line(struct source_files *sources, const char *path, uint32_t line);
