/* Finds a program or a library that a core mentions. Another build would give wrong names, so a
 * file must match the start of it that the core holds. */
#pragma once

#include "profile/dump.h"
#include "symbolize/debug_files/debug_search.h"
#include "target/loaded_image.h"

struct file_search {
    const char *program;              /* where the user says that it is, or NULL */
    struct root *root;                /* where the user says that all files are, or NULL */
    const struct debug_search *debug; /* may be NULL */
};

struct wanted_file {
    const char *path;
    bool is_program;
    struct remote remote;
    uint64_t header;                   /* its address */
    const struct image_outline *image; /* NULL if the core lacks the header */
};

struct found_file {
    struct module *module; /* a new reference, which is open; or NULL */
    enum dump_file_state state;
};

/* A file whose header the core lacks is taken only from where the user said to look. */
struct found_file file_search_find(const struct file_search *search,
                                   const struct wanted_file *wanted);
