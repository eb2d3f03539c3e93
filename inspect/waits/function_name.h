/* Compares a function's name with those of a library's source, whatever a compiler added to it. */
#pragma once

#include <stdbool.h>

/* Empty if the name was too long to be one of a library's. */
struct function_name {
    char text[96];
};

/* Without what follows a C name: a symbol's version, a clone's suffix or a number. */
struct function_name function_name_of_c(const char *name);

/* Without generic arguments, or the brackets around a type. */
struct function_name function_name_of_rust(const char *name);

/* `list` has whole names with spaces between them, in which one * may stand for any text. One that
 * starts with no underscore also stands for its internal aliases, such as __GI___pthread_once. */
bool function_name_is_in(const struct function_name *name, const char *list);
