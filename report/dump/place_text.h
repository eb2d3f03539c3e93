/* Threads as one line for each place where they wait, whatever objects they wait on. */
#pragma once

#include "report/dump/dump_printer.h"

/* The `limit` most notable places, and a line that counts the rest. */
void place_text_write(const struct dump_printer *printer, int indent, thread_list threads,
                      size_t limit);

/* A line for every place up to `limit`, with the callers that tell like ones apart. The smallest
 * groups come first, since it takes only one thread to stop a crowd. */
void place_text_write_sides(const struct dump_printer *printer, int indent, thread_list threads,
                            size_t limit);
