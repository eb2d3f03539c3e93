/* report --timeline: how many threads ran, were queued and waited as time went by, and the
 * episodes. */
#pragma once

#include "report/printer.h"

/* Fails if the profile has no timeline. */
bool timeline_report_write(const struct printer *printer, struct error *error);
