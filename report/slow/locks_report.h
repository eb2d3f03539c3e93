/* report --locks: each lock that threads waited for, who held it then, and who wanted it. */
#pragma once

#include "report/printer.h"

/* Fails if the profile cannot say. */
bool locks_report_write(const struct printer *printer, struct error *error);
