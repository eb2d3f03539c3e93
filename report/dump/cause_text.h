/* A dump's causes in words: who waits for whom, from where the waits end. */
#pragma once

#include "report/dump/dump_printer.h"

/* A paragraph for each cause that is trouble. */
void cause_text_write_trouble(const struct dump_printer *printer);

/* The same in two parts: deadlocks and abandoned locks, and the rest. */
void cause_text_write_stuck(const struct dump_printer *printer);
void cause_text_write_not_stuck(const struct dump_printer *printer);

/* One paragraph for all the ordinary chains, such as a shell's wait for its child. */
void cause_text_write_ordinary(const struct dump_printer *printer);
