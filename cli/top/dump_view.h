/* Shows a dump of one process, a screenful at a time. */
#pragma once

#include "cli/top/session.h"

/* Until the user goes back, the session ends, or `deadline`. Fails if there can be no dump. */
bool dump_view_run(struct session *session, pid_t pid, int64_t deadline, struct error *error);
