/* Goroutines in the JSON report. There may be millions, which share a few stacks. So they are not
 * made into Jansson's values, but written straight into its text, one a line. */
#pragma once

#include <jansson.h>

#include "profile/dump.h"

/* Writes the whole report, whose "processes" are the dump's, with the keys of Go processes added.
 */
void goroutine_json_write_report(FILE *stream, json_t *report, size_t flags,
                                 const struct dump *dump);
