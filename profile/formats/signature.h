/* Finds a function's name in a signature as debuggers print it, such as
 * "void ns::Box<int (*)()>::operator()<char>(char) const (this=0x1)". */
#pragma once

#include <stddef.h>

struct signature_name {
    size_t start; /* after a template's return type, or 0 */
    size_t end;   /* before the parameters or arguments, or the whole length if there are none */
};

struct signature_name signature_find_name(const char *text);
