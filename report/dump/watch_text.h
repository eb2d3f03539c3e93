/* What --watch saw, as a paragraph of the summary. */
#pragma once

#include "report/dump/dump_printer.h"

void watch_text_write(const struct dump_printer *printer);
