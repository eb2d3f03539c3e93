/* The paragraphs of the summary about waits that have no known cause. */
#pragma once

#include "report/dump/dump_printer.h"

/* Nothing if there is no pile-up. */
void pile_up_text_write(const struct dump_printer *printer);

/* The targets' waiting threads that no pile-up, cause or hung mount accounts for. The caller frees
 * the list. */
thread_list pile_up_text_other_threads(const struct dump_printer *printer);

/* Those of them that wait in crowds and are not known to be idle. A pile-up with no idle peer to
 * prove it is among these, so they are shown even while other threads run. */
void pile_up_text_write_crowds(const struct dump_printer *printer);
