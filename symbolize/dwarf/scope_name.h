/* The name of a function, from its DWARF entries alone. */
#pragma once

#include "symbolize/dwarf/scopes.h"

/* Its C++ or Rust symbol, or NULL. gcc records none for static functions and lambdas. Borrowed. */
const char *scope_name_mangled(Dwarf_Die *die);

/* Qualified and without parameters, as demangle() gives it; or NULL. The caller frees it. */
char *scope_name_shown(struct scopes *scopes, Dwarf_Die *die);
