/* From an address to the DWARF entries of its function and of the calls inlined there.
 * A unit's entries are indexed when it is first needed. */
#pragma once

#include <elfutils/libdw.h>

#include "base/scope.h"
#include "symbolize/debug_files/debug_files.h"

struct scopes;

struct scope_chain {
    Dwarf_Die unit;  /* holds the line table */
    Dwarf_Die *dies; /* inlined calls, innermost first, then the subprogram */
    size_t count;    /* 0 where the unit describes no function, as for assembly */
};

/* Never fails. Loads the DWARF of `files`, which must outlive the result. */
struct scopes *scopes_create(struct debug_files *files, struct module_code code);
void scopes_destroy(struct scopes *scopes);

/* False if no unit covers `address`. The chain is borrowed until the next scopes_find(). */
bool scopes_find(struct scopes *scopes, struct file_address address, struct scope_chain *chain);

/* Where the out-of-line copies of the function of `die` start, as far as its own unit has them.
 * The result is an array; the caller frees it with arrfree(). */
struct file_address *scopes_copies(struct scopes *scopes, Dwarf_Die *die);

/* Whether `die` is in a language whose types hold no functions, and qualify no names. */
bool scopes_are_flat(Dwarf_Die *die);

/* The namespace, type or function that holds `die`, which is one of these too. */
bool scopes_parent(struct scopes *scopes, Dwarf_Die *die, Dwarf_Die *parent);

/* The entry that declares what `die` is a copy or a definition of; else `die` itself. */
Dwarf_Die scopes_declaration(Dwarf_Die *die);

/* Whether an inlined call is an artefact: gcc split the function, and inlined the part back. */
bool scopes_is_split_part(Dwarf_Die *call, Dwarf_Die *caller);
