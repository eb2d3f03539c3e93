#include "profile/labels.h"

const char *thread_state_name(enum thread_state state)
{
    static const char *const names[] = {
        [STATE_UNKNOWN] = "unknown",
        [STATE_RUNNING] = "running",
        [STATE_WAITING] = "waiting",
        [STATE_QUEUED] = "queued",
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

const char *wait_kind_name(enum wait_kind kind)
{
    static const char *const names[WAIT_KIND_COUNT] = {
        [WAIT_NONE] = "none",
        [WAIT_MUTEX] = "mutex",
        [WAIT_RWLOCK] = "rwlock",
        [WAIT_STDIO_LOCK] = "stdio_lock",
        [WAIT_JOIN] = "join",
        [WAIT_CONDITION] = "condition",
        [WAIT_SEMAPHORE] = "semaphore",
        [WAIT_FUTEX] = "futex",
        [WAIT_FILE_LOCK] = "file_lock",
        [WAIT_PIPE] = "pipe",
        [WAIT_SOCKET] = "socket",
        [WAIT_TERMINAL] = "terminal",
        [WAIT_FILE] = "file",
        [WAIT_POLL] = "poll",
        [WAIT_CHILD] = "child",
        [WAIT_SLEEP] = "sleep",
        [WAIT_SIGNAL] = "signal",
        [WAIT_DISK] = "disk",
        [WAIT_STOPPED] = "stopped",
        [WAIT_UNKNOWN] = "unknown",
        [WAIT_GIL] = "gil",
        [WAIT_GC] = "gc",
    };
    return names[kind];
}

const char *walk_end_cause(enum walk_end end)
{
    static const char *const causes[WALK_END_COUNT] = {
        [WALK_NO_RULE] = "code with no unwind data",
        [WALK_UNKNOWN_REGISTER] = "a blocked thread's caller depends on an unread register",
        [WALK_UNREADABLE] = "the stack could not be copied whole",
        [WALK_BAD_FRAME] = "a frame led outside any code",
        [WALK_TOO_DEEP] = "too deep",
        [WALK_NOT_CAPTURED] = "the thread could not be read",
    };
    return causes[end];
}
