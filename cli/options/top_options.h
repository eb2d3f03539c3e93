/* The command line of `top`. */
#pragma once

#include "cli/options/sampling_options.h"
#include "profile/view.h"
#include "symbolize/debug_files/debug_search.h"

struct top_options {
    const char **targets; /* array */
    bool all;
    int64_t interval, span;
    struct sampling_options sampling;
    struct view_options view;
    struct debug_search debug;
};

/* Exits on wrong usage. */
struct top_options top_options_parse(int argc, char **argv);
void top_options_clear(struct top_options *top);
