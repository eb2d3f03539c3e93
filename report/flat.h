/* A row for each function, with its own share and its share with all that it calls. */
#pragma once

#include "report/printer.h"

void flat_write(const struct printer *printer);
