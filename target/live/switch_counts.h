/* How often a thread has left a CPU, from its `status` file. That stands in for `schedstat`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct switch_counts {
    uint64_t departures; /* voluntary or not */
    bool is_runnable;
};

/* `fd` is the open file. Safe in a signal handler. */
bool switch_counts_read(int fd, struct switch_counts *counts);
