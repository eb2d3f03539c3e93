/* A module's unwind tables: Go's, then .eh_frame, then .debug_frame, which may be in its debug
 * file. This is the one place where the unwinder parses them. */
#pragma once

#include "base/scope.h"
#include "symbolize/elf/function_ranges.h"
#include "symbolize/elf/linkage.h"
#include "unwind/rule.h"

struct cfi;

/* Never fails: what cannot be read has no rules. The module must outlive the table. */
struct cfi *cfi_create(struct module *module);
void cfi_destroy(struct cfi *cfi);
DECLARE_OWNED(cfi);

/* Whether an address that has no rule is worth a search for the module's debug file. It is not in a
 * linker's stubs, for which no compiler wrote any, or if the module has its own .debug_frame. */
bool cfi_may_be_in_debug_file(struct cfi *cfi, struct file_address address);

/* Reads the .debug_frame of that file, unless the module has one. Keeps no hold on `fd`. */
void cfi_add_debug_file(struct cfi *cfi, int fd);

/* Takes microseconds, so cache the result. The caller clears it. */
struct unwind_rule cfi_find(struct cfi *cfi, struct file_address address);

/* Addresses around this one that share its row of .eh_frame, and so its rule. May be empty. */
struct function_range cfi_find_row_extent(struct cfi *cfi, struct file_address address);

/* The function that holds the address, by .eh_frame and .debug_frame. The first call reads all of
 * both. */
bool cfi_find_function(struct cfi *cfi, struct file_address address, struct function_range *range);

/* The module's imports and exports, read through the same handle. Borrowed. */
struct linkage *cfi_linkage(struct cfi *cfi);
