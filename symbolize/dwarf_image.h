/* A file's DWARF, unpacked into an ELF image in memory for libdw.
 *
 * Left alone, libdw would unpack every section with no limit, could not read zstd in older
 * versions, and would open whatever path the file gives for dwz's shared file. The image keeps all
 * section headers, but the contents of only those that names and lines need. */
#pragma once

#include <elfutils/libdw.h>

#include "base/error.h"

/* A zeroed one is empty. */
struct dwarf_image {
    Dwarf *dwarf;
    Elf *elf;
    char *bytes;
    bool has_locations; /* set it before loading, to keep the location lists too */
};

/* `fd` is borrowed only for the call. Failure leaves the image empty. */
bool dwarf_image_load(struct dwarf_image *image, int fd, struct error *error);
void dwarf_image_clear(struct dwarf_image *image);
