/* The paragraphs of the summary for a dump that is not stuck for good: running, stopped, frozen or
 * waiting. */
#pragma once

#include "report/dump/dump_printer.h"

void verdict_text_write_running(const struct dump_printer *printer);
void verdict_text_write_stopped(const struct dump_printer *printer);
void verdict_text_write_waiting(const struct dump_printer *printer);

/* These two are about single targets, so they may go with any verdict. */
void verdict_text_write_frozen(const struct dump_printer *printer);
void verdict_text_write_needing_signal(const struct dump_printer *printer);

/* For a core that shows no deadlock, but lacks parts that might. */
void verdict_text_write_incomplete(const struct dump_printer *printer);
