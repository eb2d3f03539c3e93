#include "runtime/python/locks.h"

#include "base/array.h"
#include "runtime/python/objects.h"

/* The method that acquires a lock is this near the top of the stack, and keeps its object. */
enum { SEARCHED_WORDS = 160 };

/* The frames in whose modules a name is sought. */
enum { SEARCHED_FRAMES = 12 };

/* Words after the header. */
enum { LOCK_SEMAPHORE = 0, RLOCK_OWNER = 1, RLOCK_COUNT = 2 };

struct search {
    struct python_layout layout;
    uint64_t semaphore;
    uint64_t words[SEARCHED_WORDS];
    struct python_frame frames[SEARCHED_FRAMES];
    struct python_lock lock;
};

static enum python_lock_kind kind_of(struct python_memory memory, uint64_t object)
{
    uint64_t type = python_type(memory, object);
    return python_type_is(memory, type, "_thread.lock")    ? PYTHON_LOCK
           : python_type_is(memory, type, "_thread.RLock") ? PYTHON_RLOCK
                                                           : PYTHON_NO_LOCK;
}

/* Only the object has that semaphore, so a stale word on the stack cannot mislead. */
static uint64_t find_on_stack(struct python_memory memory, const struct search *search)
{
    for (size_t i = 0; i < SEARCHED_WORDS; i++)
        if (python_member(memory, search->words[i], LOCK_SEMAPHORE) == search->semaphore &&
            kind_of(memory, search->words[i]))
            return search->words[i];
    return 0;
}

static void find_name(struct python_memory memory, struct search *search)
{
    struct python_lock *lock = &search->lock;
    uint64_t searched = 0;
    for (size_t i = 0; i < SEARCHED_FRAMES; i++) {
        const struct python_frame *frame = &search->frames[i];
        uint64_t globals = frame->code ? python_field(memory, frame->address, PY_FRAME_GLOBALS) : 0;
        if (!globals || globals == searched)
            continue;
        struct python_items items = python_items_of(memory, searched = globals);
        for (struct python_item item; python_items_next(memory, &items, &item);)
            if (item.value == lock->address &&
                python_text(memory, item.key, lock->name, sizeof lock->name))
                return;
    }
}

static void find(struct remote remote, struct remote_job *job)
{
    struct search *search = job->head;
    struct python_lock *lock = &search->lock;
    struct python_memory memory = {remote, &search->layout};
    /* A parked thread has a semaphore of its own, which follows the address that it waits on. */
    if (search->layout.minor >= 13)
        lock->parked = python_word(memory, search->semaphore - sizeof(uint64_t));
    /* Locks became bytes during 3.13's life. */
    bool is_parked = lock->parked && kind_of(memory, lock->parked - search->layout.header);
    lock->address =
        is_parked ? lock->parked - search->layout.header : find_on_stack(memory, search);
    lock->kind = kind_of(memory, lock->address);
    if (!lock->kind)
        return;
    /* In such a lock the count is of the acquisitions after the first. */
    if (lock->kind == PYTHON_RLOCK &&
        (is_parked || python_member(memory, lock->address, RLOCK_COUNT)))
        lock->owner = python_member(memory, lock->address, RLOCK_OWNER);
    find_name(memory, search);
}

struct python_lock python_locks_find(struct python_plan plan, struct remote remote,
                                     const struct snapshot *snapshot, uint64_t semaphore)
{
    if (!plan.layout)
        return (struct python_lock){0};
    struct search search = {*plan.layout, .semaphore = semaphore};
    uint64_t sp = snapshot->registers.values[REGISTER_SP];
    for (size_t i = 0; i < SEARCHED_WORDS; i++)
        snapshot_read(snapshot, sp + i * sizeof sp, &search.words[i], sizeof sp);
    python_frames_copy(plan, remote, search.frames, SEARCHED_FRAMES);
    return remote_run(remote, find, &(struct remote_job){&search, .head_size = sizeof search})
               ? search.lock
               : (struct python_lock){0};
}
