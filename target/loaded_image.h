/* An ELF file as it lies in a target's memory, for when the file itself cannot be opened or may
 * have changed. `header` is the address of its first page. Everything read is untrusted. */
#pragma once

#include <stdbool.h>

#include "symbolize/elf/elf_file.h"
#include "symbolize/elf/module.h"
#include "target/live/remote.h"

enum { LOADED_IMAGE_LIMIT = 64 << 20 };

bool loaded_image_is_elf(struct remote remote, uint64_t header);

/* What its headers say. The addresses are the process's. */
struct image_outline {
    struct load_bias bias;
    uint64_t end, code_start, code_end;
    struct build_id build_id;
};

bool loaded_image_outline(struct remote remote, uint64_t header, struct image_outline *outline);

/* Whether its data still holds pointers to itself, as a loader leaves it. Truncating a file throws
 * away even the private pages of its mappings, so one that was written over has none. */
bool loaded_image_is_relocated(struct remote remote, uint64_t header);

/* A module with the image's code, unwind table, exported names and build id. NULL if it cannot be
 * read, or reaches past the limit. */
struct module *loaded_image_rebuild(struct remote remote, uint64_t header, const char *path);
