/* A paragraph of the summary for each mount that does not answer. */
#pragma once

#include "report/dump/dump_printer.h"

void mount_text_write(const struct dump_printer *printer);
