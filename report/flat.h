/* A row for each function, with its own share and its share with all that it calls. */
#pragma once

#include "report/sheet.h"

void flat_write(const struct sheet *sheet);
