/* An ELF file that is open for reading. Its bytes are untrusted. */
#pragma once

#include "symbolize/elf/sections.h"

enum { LONGEST_BUILD_ID = 64 };

struct build_id {
    char text[2 * LONGEST_BUILD_ID + 1]; /* in hex; "" for none, or for one that is too long */
};

struct build_id build_id_from_bytes(const void *bytes, size_t size);
struct build_id build_id_of(Elf *elf);

/* A handle that reads rather than maps, or NULL. It borrows `fd`; end it with elf_end(). */
Elf *elf_file_begin(int fd);

/* The first section with this name, if the file holds its contents. */
bool elf_file_section(Elf *elf, const char *name, struct section *section);

bool elf_file_has_symtab(Elf *elf);
bool elf_file_has_dwarf(Elf *elf);
