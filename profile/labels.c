#include "profile/labels.h"

const char *thread_state_name(enum thread_state state)
{
    static const char *const names[] = {
        [STATE_UNKNOWN] = "unknown",
        [STATE_RUNNING] = "running",
        [STATE_WAITING] = "waiting",
    };
    return names[state];
}

const char *walk_end_name(enum walk_end end)
{
    static const char *const names[WALK_END_COUNT] = {
        [WALK_NOT_RECORDED] = "not_recorded", [WALK_ROOT] = "root",
        [WALK_NO_RULE] = "no_rule",           [WALK_UNKNOWN_REGISTER] = "unknown_register",
        [WALK_UNREADABLE] = "unreadable",     [WALK_BAD_FRAME] = "bad_frame",
        [WALK_TOO_DEEP] = "too_deep",         [WALK_NOT_CAPTURED] = "not_captured",
    };
    return names[end];
}
