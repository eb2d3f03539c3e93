#include "profile/dump_wait.h"

#include <string.h>

#include "base/array.h"
#include "base/id_index.h"

struct dump_wait dump_wait_copy(const struct dump_wait *wait)
{
    struct dump_wait copy = *wait;
    copy.holders = NULL;
    copy.polled = NULL;
    copy.held_locks = NULL;
    array_extend(copy.holders, wait->holders);
    array_extend(copy.polled, wait->polled);
    array_extend(copy.held_locks, wait->held_locks);
    return copy;
}

void dump_wait_clear(struct dump_wait *wait)
{
    arrfree(wait->holders);
    arrfree(wait->polled);
    arrfree(wait->held_locks);
    *wait = (struct dump_wait){0};
}

static uint64_t hash_string(const char *text)
{
    return text ? hash_bytes(text, strlen(text)) : 0;
}

uint64_t wait_object_hash(const struct wait_object *object)
{
    uint64_t fields[] = {object->type, object->number, hash_string(object->name),
                         hash_string(object->local), hash_string(object->peer)};
    return hash_bytes(fields, sizeof fields);
}

uint64_t held_file_lock_hash(const struct held_file_lock *lock)
{
    int fields[] = {
        (int)lock->mode.family, lock->mode.is_exclusive, lock->pid, lock->fd, lock->taker,
        lock->taker_has_exited};
    return hash_bytes(fields, sizeof fields);
}
