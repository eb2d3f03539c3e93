/* Files that people mistake for a profile. Each is described in words that follow the file's name:
 * what it is, and how to get something that can be read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* From a file's first bytes; NULL if it is of no known kind. The caller frees the result. */
char *foreign_describe_binary(const char *bytes, size_t size, const char *name);

struct foreign_text {
    const char *pattern; /* for fnmatch(): a line that only this kind has */
    const char *what, *remedy;
    bool has_frames; /* which a reader of perf script or of backtraces would take for its own */
};

/* The kind that the line points to, or NULL. */
const struct foreign_text *foreign_find_text(const char *line);
