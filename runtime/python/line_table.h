/* Decodes a code object's table of lines. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct python_line_table {
    int minor; /* of the version that wrote it */
    uint32_t first_line;
    const unsigned char *bytes;
    size_t size;
};

/* The line of the instruction that lies `offset` bytes into the code; 0 if it has none. Before the
 * first instruction, it is the first line. */
uint32_t python_line_table_find(struct python_line_table table, int64_t offset);
