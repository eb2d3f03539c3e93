#include "profile/goroutines.h"

#include "base/array.h"

void goroutines_destroy(struct goroutines *goroutines)
{
    if (!goroutines)
        return;
    array_each(group, goroutines->groups) {
        array_free(&group->frames);
        array_free(&group->created_by);
        arrfree(group->members);
    }
    arrfree(goroutines->groups);
    free(goroutines);
}

const char *goroutine_wait_name(enum goroutine_wait wait)
{
    static const char *const names[GOROUTINE_WAIT_COUNT] = {
        [GOROUTINE_OTHER] = "other",
        [GOROUTINE_RUNNING] = "running",
        [GOROUTINE_RUNNABLE] = "runnable",
        [GOROUTINE_SYSTEM_CALL] = "system_call",
        [GOROUTINE_RECEIVE] = "receive",
        [GOROUTINE_SELECT] = "select",
        [GOROUTINE_IO] = "io",
        [GOROUTINE_SLEEP] = "sleep",
        [GOROUTINE_CONDITION] = "condition",
        [GOROUTINE_WAIT_GROUP] = "wait_group",
        [GOROUTINE_SEND] = "send",
        [GOROUTINE_NIL_CHANNEL] = "nil_channel",
        [GOROUTINE_MUTEX] = "mutex",
        [GOROUTINE_READ_LOCK] = "read_lock",
        [GOROUTINE_WRITE_LOCK] = "write_lock",
    };
    return names[wait];
}
