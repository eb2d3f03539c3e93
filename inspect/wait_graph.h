/* Who waits for whom, and so the root causes and the verdict of a dump. */
#pragma once

#include "profile/dump.h"

/* Sets `causes` and `verdict` from the threads' waits. */
void wait_graph_judge(struct dump *dump);
