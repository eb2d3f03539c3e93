/* What only the dump of a core file says: the signal that ended the process, and what the core and
 * its files lack. For a live dump, these do nothing. */
#pragma once

#include <jansson.h>

#include "report/dump/dump_printer.h"

/* The verdict, if it is a crash, or else a warning if the core lacks too much to give one. */
void crash_write_verdict(const struct dump_printer *printer);

/* What belongs after the causes: a signal that only asked for the core, and what is lacking. */
void crash_write_notes(const struct dump_printer *printer);

/* Adds "signal" and "core" to a dump's JSON. */
void crash_add_json(json_t *object, const struct dump *dump);
