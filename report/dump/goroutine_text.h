/* Goroutines in the text report. Each part writes nothing if it has nothing to say. */
#pragma once

#include "report/dump/dump_printer.h"

/* The paragraphs that come before the verdict: goroutines that are held up, and large groups. */
void goroutine_text_write_headline(const struct dump_printer *printer);

/* Those that come after it: a few places of ordinary goroutines, and why any are missing. */
void goroutine_text_write_notes(const struct dump_printer *printer);

/* Whether the headline says that goroutines are held up. */
bool goroutine_text_has_trouble(const struct dump_printer *printer);

/* A section for each Go process, with its goroutines grouped by stack. */
void goroutine_text_write_stacks(const struct dump_printer *printer);
