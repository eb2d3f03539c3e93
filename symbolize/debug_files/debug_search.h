/* Looks for the file that has a build id or a checksum, in all the places where one may be kept. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/hung_places.h"
#include "symbolize/debug_files/debuginfod.h"
#include "symbolize/elf/module.h"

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

    bool needs_frames; /* only a file with a .debug_frame will do */

    /* The file that refers to it. */
    const char *owner_path;
    int owner_fd;            /* or -1 */
    const struct root *root; /* the target's, or NULL */
};

/* For the debug file of a module that is open as `elf`, which may be NULL. Borrows from both. */
struct debug_query debug_query_for(const struct module *module, struct Elf *elf);

struct debug_match {
    int fd; /* -1 if there is none */
    char *path;
    struct file_place place;
    bool is_in_root; /* the path is one in the target's root */
    bool is_guess;   /* a package whose name has nothing to do with the module's */
};

/* What is blamed if a parse worker hangs in one of the search's directories, or beside a module. */
struct file_place debug_search_directory_place(const char *directory);
struct file_place debug_search_beside_place(void);

/* The first matching file with DWARF, or else the first with symbols. `search` may be NULL. It
 * leaves out places that are known to hang, and finds nothing from the sandbox. */
struct debug_match debug_search_find(const struct debug_search *search,
                                     const struct debug_query *query);
void debug_match_clear(struct debug_match *match);

/* The DWARF packages in the same places, and beside `separate`, which is the debug file that was
 * found, if any. Only their contents tell whether they match. An array, the likeliest first. */
struct debug_match *debug_search_find_packages(const struct debug_search *search,
                                               const struct debug_query *query,
                                               const struct debug_match *separate);

/* The places that need no network, one at a time, for a caller that must know which one hangs. */
struct debug_place {
    enum { DEBUG_IN_DIRECTORY, DEBUG_IN_SYSTEM, DEBUG_BESIDE_OWNER, DEBUG_IN_ROOT } kind;
    const char *directory; /* for the first two */
};

/* In the order of the search, as an array that the caller frees. `search` may be NULL. */
struct debug_place *debug_search_places(const struct debug_search *search, bool has_root);
struct debug_match debug_search_find_in(struct debug_place place, const struct debug_query *query);
