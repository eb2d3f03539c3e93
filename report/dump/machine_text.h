/* The paragraphs of the summary that only a dump of many processes has. */
#pragma once

#include "report/dump/dump_printer.h"

/* The threads in D state that no hung mount explains. */
void machine_text_write_blocked(const struct dump_printer *printer);

/* For when no other paragraph has been written. */
void machine_text_write_idle(const struct dump_printer *printer);

void machine_text_write_left_out(const struct dump_printer *printer);
