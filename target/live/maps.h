/* The lines of /proc/PID/maps that matter for code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t start, end, file_offset, device, inode;
    const char *name; /* in the parsed text: a path, "[vdso]" or the like, or "" */

    /* Where the same file's first page is mapped read-only; 0 if it is not. */
    uint64_t header_address;
};

/* An executable mapping, with the neighbours that show whether it stands in for a file's code. */
struct code_entry {
    struct map_entry own;
    struct map_entry header_below; /* the nearest first page of another file; or zero */
    struct map_entry file_above;   /* the nearest mapping of another file; or zero */
};

/* The executable mappings in `text`, which is changed, as an array that the caller frees. */
struct code_entry *maps_parse_code(char *text);

/* The devices of all mapped files, perhaps repeated, in the same way. */
uint64_t *maps_parse_devices(char *text);

/* The length of `path` without the " (deleted)" that the kernel adds to a file that is gone. */
size_t maps_length_without_deleted(const char *path);
