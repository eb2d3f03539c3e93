/* What a dump says of a JVM as a whole. */
#pragma once

#include "report/dump/dump_printer.h"

/* A paragraph for each process that has paused for its garbage collector. */
void jvm_text_write_pauses(const struct dump_printer *printer);

/* Takes the JVM's own idle threads out of the list, unless all are to be shown, and gives them. */
thread_list jvm_text_take_idle(const struct dump_printer *printer, thread_list *threads);

/* One line for them all. */
void jvm_text_write_idle(const struct dump_printer *printer, thread_list idle);
