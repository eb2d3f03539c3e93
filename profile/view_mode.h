/* What each mode is called, and which samples it keeps. */
#pragma once

#include "profile/view.h"

/* "wall", "cpu" or "wait", and back. */
const char *view_mode_name(enum view_mode mode);
bool view_mode_parse(const char *text, enum view_mode *mode);

static inline bool view_mode_keeps(enum view_mode mode, enum thread_state state)
{
    return mode == VIEW_WALL || state == (mode == VIEW_CPU ? STATE_RUNNING : STATE_WAITING);
}
