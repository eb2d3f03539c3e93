/* The paragraph on threads that block inside a task of an event loop. */
#pragma once

#include "report/dump/dump_printer.h"

void event_loop_text_write(const struct dump_printer *printer);
