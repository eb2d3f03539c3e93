/* From a symbol to the name that a programmer wrote. */
#pragma once

#include <stdbool.h>

/* Real names stay far below these; a crafted one can double in length with every few bytes. */
enum { DEMANGLE_LONGEST_SYMBOL = 8192, DEMANGLE_LONGEST_NAME = 65536 };

/* The name of a C, C++ or Rust function, with no parameter list, return type, Rust hash or clone
 * suffix (such as .isra.0 or .cold). An OpenMP region keeps its suffix. A symbol that is malformed
 * or passes a limit stays mangled. The caller frees the result. */
char *demangle(const char *symbol);

/* The symbol without its clone suffixes, still mangled. The caller frees the result. */
char *demangle_original(const char *symbol);

/* Whether it starts as those of C++ and Rust do. */
bool demangle_is_mangled(const char *symbol);
