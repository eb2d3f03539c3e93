/* Writes a dump as text, with a summary first, or as JSON. */
#pragma once

#include <stdio.h>

#include "profile/dump.h"

struct dump_style {
    bool full; /* every frame and every thread, with nothing folded away */
    bool colour;
};

void dump_report_text(FILE *stream, const struct dump *dump, struct dump_style style);
void dump_report_json(FILE *stream, const struct dump *dump);
