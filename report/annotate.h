/* Where in a function its cost lies: by source line, or by instruction. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "symbolize/debug_search.h"

struct annotate_options {
    const char *pattern;
    bool instructions, no_inline, json;
    const char **source_directories;   /* array */
    const struct debug_search *search; /* may be NULL */
    const struct warner *warner;       /* for missing and changed files; may be NULL */
};

/* Writes nothing if it fails. */
bool annotate_report(FILE *stream, const struct profile *profile,
                     const struct annotate_options *options, struct error *error);
