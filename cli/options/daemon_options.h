/* The command line of `stacktap daemon`. */
#pragma once

#include "cli/options/sampling_options.h"
#include "daemon/daemon.h"

struct daemon_command_line {
    struct daemon_options daemon; /* but for its sampler's options, its search and its callbacks */
    struct sampling_options sampling;
    struct debug_search debug;
};

/* Exits on wrong usage. */
struct daemon_command_line daemon_options_parse(int argc, char **argv);
void daemon_options_clear(struct daemon_command_line *line);
