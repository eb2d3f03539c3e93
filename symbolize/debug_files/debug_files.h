/* Finds what a module's file lacks: its separate debug file, its MiniDebugInfo, its DWARF.
 * Every file found is checked to belong to the module. Each is opened on first use. */
#pragma once

#include <elfutils/libdw.h>

#include "base/scope.h"
#include "symbolize/debug_files/debug_search.h"
#include "symbolize/elf/module.h"

struct debug_files;

/* Never fails. Both arguments must outlive the result; `search` may be NULL. */
struct debug_files *debug_files_create(struct module *module, const struct debug_search *search);
void debug_files_destroy(struct debug_files *files);
DECLARE_OWNED(debug_files);

/* A file with symbols that the module's own has not, or NULL. Borrowed. */
Elf *debug_files_symbols(struct debug_files *files);

/* Before debug_files_dwarf(): also load the location lists, which only variables need. */
void debug_files_want_locations(struct debug_files *files);

/* From the module or its debug file, decompressed, with any dwz file attached; or NULL. Borrowed.
 */
Dwarf *debug_files_dwarf(struct debug_files *files);

/* Whether a file that the DWARF came from may have been written over since. */
bool debug_files_are_stale(const struct debug_files *files);
