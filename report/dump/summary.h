/* The first lines of the text report: the verdict, its causes, and the results of --watch and
 * --string. */
#pragma once

#include "report/dump/dump_printer.h"

void summary_write(const struct dump_printer *printer);
