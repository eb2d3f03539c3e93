/* The command line of `record`. */
#pragma once

#include "cli/common/outputs.h"
#include "cli/options/debug_options.h"
#include "cli/options/sampling_options.h"

struct record_options {
    const char **targets; /* array; empty if there is a command */
    char **command;       /* ends with NULL; or NULL */
    bool all;
    struct sampling_options sampling;
    struct view_options view;
    struct outputs outputs;
    struct debug_search debug;
};

/* Exits on wrong usage. `target_duration` is for a target with no -d; 0 is no limit. */
struct record_options record_options_parse(int argc, char **argv, int64_t target_duration);
void record_options_clear(struct record_options *record);
