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
    uint64_t header, text, names, units, files, values, functions; /* file addresses */
    bool is_before_1_20;
};

struct go_function {
    struct file_address start, end; /* only go_table_find() gives the end */
    char name[GO_LONGEST_NAME];
    bool is_top;    /* the runtime's own walks end here */
    bool writes_sp; /* in a way that its frame sizes don't describe */
    uint8_t role;   /* Go's FuncID, whose numbers differ by version */

    /* Tables for go_table_value(); 0 if it has none. */
    uint32_t frame_sizes, files, lines;
    uint32_t unit; /* where its file numbers count from */

    /* The offsets of `table_count` more such tables, and then of `data_count` blocks of data. */
    uint64_t extras;
    uint32_t table_count, data_count;
};

/* `elf` may be NULL. Keeps no hold on it. */
struct go_table go_table_open(const struct module *module, struct Elf *elf);

bool go_table_find(const struct go_table *table, struct file_address address,
                   struct go_function *function);

/* Looks through the functions in order, so it is slow. Fills `functions`, which start zeroed,
 * beside `names`. */
void go_table_find_named(const struct go_table *table, const char *const *names, size_t count,
                         struct go_function *functions);

/* What one of a function's tables, at `offset`, has for an address in it. */
bool go_table_value(const struct go_table *table, const struct go_function *function,
                    uint32_t offset, struct file_address address, int32_t *value);

/* How far above sp the return address lies. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         struct file_address address, uint32_t *size);

/* Whether this is the code to which a signal handler returns. */
bool go_function_ends_signal(const struct go_function *function);
