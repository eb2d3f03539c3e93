/* What one line of folded text says. */
#pragma once

#include <stdbool.h>

enum folded_line_kind {
    FOLDED_NOTHING, /* blank, or a comment */
    FOLDED_STACK,
    FOLDED_BAD,
    FOLDED_PERF, /* shaped like the output of perf script */
};

struct folded_line {
    enum folded_line_kind kind;
    const char *start, *end; /* the stack, if the line has one count */
    double count;
    const char *shorter_end; /* where the stack ends if there are two; NULL if there can't be */
    double earlier;          /* the first of the two */
};

/* The result points into the text, whose bytes up to and including `*end` may be overwritten. */
struct folded_line folded_line_parse(char *start, char *end);
