/* The table of functions that Go's runtime reads, .gopclntab, as Go 1.18 and later lay it out.
 * Stripping keeps it. It is untrusted, and is read in small pieces as they are needed. */
#pragma once

#include <stdint.h>

#include "symbolize/elf/module.h"

enum { GO_LONGEST_NAME = 1024 }; /* a longer one is cut */

/* A plain value that borrows the module. With no functions if the module has no such table. */
struct go_table {
    const struct module *module;
    uint64_t function_count;
    uint64_t text, names, values, functions; /* file addresses */
    unsigned flags_offset;                   /* within a function's record */
};

struct go_function {
    struct file_address start;
    char name[GO_LONGEST_NAME];
    bool is_top;    /* the runtime's own walks end here */
    bool writes_sp; /* in a way that its frame sizes don't describe */
    uint32_t frame_sizes;
};

/* `elf` may be NULL. Keeps no hold on it. */
struct go_table go_table_open(const struct module *module, struct Elf *elf);

bool go_table_find(const struct go_table *table, struct file_address address,
                   struct go_function *function);

/* How far above sp the return address lies. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         struct file_address address, uint32_t *size);

/* Whether this is the code to which a signal handler returns. */
bool go_function_ends_signal(const struct go_function *function);
