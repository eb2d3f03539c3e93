/* Finds what a module's file lacks: its separate debug file, its MiniDebugInfo, its DWARF.
 * Every file found is checked to belong to the module. Each is opened on first use, or by
 * debug_files_open(). All of this is for a worker. */
#pragma once

#include <elfutils/libdw.h>

#include "base/scope.h"
#include "symbolize/debug_files/debug_search.h"
#include "symbolize/debug_files/packages.h"
#include "symbolize/elf/module.h"

struct debug_files;

/* Never fails. The module must be open, and outlive the result; `search` may be NULL. */
struct debug_files *debug_files_create(struct module *module, const struct debug_search *search);
void debug_files_destroy(struct debug_files *files);
DECLARE_OWNED(debug_files);

enum debug_need { DEBUG_NEED_SYMBOLS, DEBUG_NEED_DWARF };

/* The same in a parse worker, before the sandbox: opens the module and every file that will be
 * needed. Warnings go to the worker's parent, unless `search` has no warner. */
struct debug_files *debug_files_open(struct module *module, const struct debug_search *search,
                                     enum debug_need need);

/* A file with symbols that the module's own has not, or NULL. Borrowed. */
Elf *debug_files_symbols(struct debug_files *files);

/* The separate debug file, if one has been opened; else -1. Borrowed. */
int debug_files_separate_descriptor(const struct debug_files *files);

/* Before debug_files_dwarf(): also load the location lists, which only variables need. */
void debug_files_want_locations(struct debug_files *files);

/* From the module or its debug file, decompressed, with any dwz file attached; or NULL. Borrowed.
 */
Dwarf *debug_files_dwarf(struct debug_files *files);

/* After debug_files_dwarf(): those that may hold its split units, or NULL. Borrowed. */
struct packages *debug_files_packages(struct debug_files *files);

/* Whether a file that the DWARF came from may have been written over since. */
bool debug_files_are_stale(const struct debug_files *files);
