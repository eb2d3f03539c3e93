/* The tree reports, with what a reader should know about calls that a compiler changed. */
#pragma once

#include "report/call_tree.h"

/* `pattern` is NULL for the whole tree. If it matches nothing, nothing is written, and the error
 * names what the function may have become. */
bool tree_report_write(const struct printer *printer, enum call_tree_kind kind, const char *pattern,
                       size_t depth, struct error *error);
