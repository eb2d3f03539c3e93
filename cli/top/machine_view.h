/* Ranks every process from /proc alone, and lets the user sample or dump one. */
#pragma once

#include "cli/top/session.h"

/* Until the session ends, or for `duration` unless that is 0. */
bool machine_view_run(struct session *session, int64_t duration, struct error *error);
