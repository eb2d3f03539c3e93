/* One stack as text, with recursion and the standard libraries' inlined calls folded away. */
#pragma once

#include "report/dump/dump_printer.h"
#include "report/dump/thread_groups.h"

/* The stack that all of `group` share. */
void stack_text_write(const struct dump_printer *printer, thread_list group);
