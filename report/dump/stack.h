/* One stack as text, with what a reader would skip folded away. */
#pragma once

#include "report/dump/page.h"

/* The frame nearest the leaf that is the program's own code; failing that, the nearest outside the
 * standard libraries, or the leaf. NULL if there are no frames. */
const struct dump_frame *stack_own_frame(const struct dump_thread *thread);

/* The stack that all of `group` share. */
void stack_write(const struct page *page, thread_list group);
