/* Seeded folded text that looks like a large service's: walks through a call graph of 20,000
 * functions with C, C++ and Java names, about 900 bytes a line, with a long tail of counts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct made_stacks {
    size_t count;   /* of distinct stacks */
    bool is_bushy;  /* each is a walk of its own; else it leaves an earlier one near the leaf */
    bool is_sorted; /* as stackcollapse-perf.pl leaves them; else in the order of their making */
};

void made_stacks_write(const struct made_stacks *shape, const char *path);
