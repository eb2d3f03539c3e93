/* The first lines of the text report: the verdict, its causes, and the results of --watch and
 * --string. */
#pragma once

#include "report/dump/printer.h"

void summary_write(const struct printer *printer);
