/* A file's DWARF, as an ELF image in memory for libdw.
 *
 * Left alone, libdw would decompress every section with no limit, could not read zstd in older
 * versions, and would open whatever path the file gives for dwz's shared file. The image keeps all
 * section headers, but the contents of only those that names and lines need.
 *
 * It is a mapping of the file, so that only the units in use are read, followed by anonymous memory
 * for the decompressed sections. A file that is cut short meanwhile raises SIGBUS, which
 * ends only the worker. */
#pragma once

#include <elfutils/libdw.h>
#include <sys/stat.h>

#include "base/error.h"

/* A zeroed one is empty. */
struct dwarf_image {
    Dwarf *dwarf;
    Elf *elf;
    char *bytes;
    size_t size;
    int fd;
    struct stat status; /* when it was mapped */
    bool has_locations; /* set it before loading, to keep the location lists too */
};

/* `fd` must outlive the image. Failure leaves the image empty. */
bool dwarf_image_load(struct dwarf_image *image, int fd, struct error *error);

/* The same without `dwarf`, for a file that libdw cannot read as a whole. */
bool dwarf_image_load_sections(struct dwarf_image *image, int fd, struct error *error);

void dwarf_image_clear(struct dwarf_image *image);

/* Whether the file may have been written to, which would show in the image. */
bool dwarf_image_is_stale(const struct dwarf_image *image);
