/* Files, lines and inlined calls from Go's own table, which has them even in a stripped program. */
#pragma once

#include "symbolize/elf/go_table.h"

/* The strings are raw bytes from the file. */
struct go_line {
    char *function;
    char *file; /* or NULL */
    uint32_t line;
    uint8_t role; /* as in a go_function */
};

/* The calls at `address`, innermost first, as an array that ends with `function` itself.
 * `function_data` is where the runtime's moduledata says that functions' data begins. */
struct go_line *go_lines_find(const struct go_table *table, struct file_address function_data,
                              const struct go_function *function, struct file_address address);

void go_lines_free(struct go_line **lines);
