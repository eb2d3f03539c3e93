/* What the daemon says of an incident, beside the dump itself. */
#pragma once

#include <stdio.h>

#include "profile/dump.h"

/* A line for the log, with no newline. It is about `cause`, or the dump's stall if that is NULL. */
void incident_summary_line(FILE *stream, const struct dump *dump, const struct dump_cause *cause);

/* The paragraph that goes before the text of a dump with a stall; nothing for other dumps. */
void incident_summary_heading(FILE *stream, const struct dump *dump);
