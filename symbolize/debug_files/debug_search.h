/* Looks for the file that has a build id or a checksum, in all the places where one may be kept. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/hung_places.h"
#include "symbolize/debug_files/debuginfod.h"
#include "symbolize/elf/root.h"

/* Where to look, besides the usual places on this machine and in the target's own root. */
struct debug_search {
    const char **directories;      /* array */
    struct debuginfod *debuginfod; /* NULL for no network */
    const struct warner *warner;   /* for files that are found but unusable; may be NULL */
};

struct debug_query {
    const char *build_id; /* in hex, or "" */
    const char *link;     /* the name that the owner gives the file, or NULL */
    bool has_crc;
    uint32_t crc;
    bool is_shared; /* dwz's file: `link` is a path, and there may be only strings in it */

    /* The file that refers to it. */
    const char *owner_path;
    int owner_fd;            /* or -1 */
    const struct root *root; /* the target's, or NULL */
};

struct debug_match {
    int fd; /* -1 if there is none */
    char *path;
    struct file_place place;
};

/* What is blamed if a parse worker hangs in one of the search's directories, or beside a module. */
struct file_place debug_search_directory_place(const char *directory);
struct file_place debug_search_beside_place(void);

/* The first matching file with DWARF, or else the first with symbols. `search` may be NULL. It
 * leaves out places that are known to hang, and finds nothing from the sandbox. */
struct debug_match debug_search_find(const struct debug_search *search,
                                     const struct debug_query *query);
void debug_match_clear(struct debug_match *match);
