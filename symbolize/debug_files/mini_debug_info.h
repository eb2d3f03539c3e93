/* MiniDebugInfo: an xz-packed ELF file of symbols, kept in a stripped file's .gnu_debugdata. */
#pragma once

#include <libelf.h>

#include "base/error.h"

/* A zeroed one is empty. */
struct mini_debug_info {
    Elf *elf;
    char *bytes; /* array */
};

/* A file with no such section leaves it empty, and that is no failure. */
bool mini_debug_info_load(struct mini_debug_info *info, Elf *elf, struct error *error);
void mini_debug_info_clear(struct mini_debug_info *info);
