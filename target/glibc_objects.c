/* The layouts are those of 64-bit glibc from 2.17 to 2.43, which tests/glibc checks. They differ
 * so:
 *
 *   before 2.25  An rwlock and a condition variable have other layouts, and wait with FUTEX_WAIT.
 *                That rwlock is not read.
 *   before 2.33  A condition variable with no timeout waits with FUTEX_WAIT.
 *   since 2.43   A join waits on the thread's state, and no longer on its id. */
#include "target/glibc_objects.h"

#include <linux/futex.h>
#include <stdio.h>

#include "arch/runtimes.h"
#include "base/array.h"

enum {
    CONTENDED = 2,      /* a low-level lock that has waiters */
    MOST_IDS = 1 << 22, /* the kernel's limit */
};

enum { THREAD_EXITING = 1, THREAD_JOINABLE = 2 };

enum {
    MUTEX_TYPE = 3,
    MUTEX_RECURSIVE = 1,
    MUTEX_ROBUST = 16,
    MUTEX_INHERITS = 32,
    MUTEX_PROTECTS = 64,
    MUTEX_SHARED = 128,
    MUTEX_ELISION = 256 | 512,
    MUTEX_BELOW_CEILING = (1 << 19) - 1,
};

struct mutex {
    uint32_t word, count, owner, users, kind, spins;
    uint64_t previous, next;
};

enum { RWLOCK_WRITE_PHASE = 1, RWLOCK_WRITER = 2, RWLOCK_READER_SHIFT = 3, RWLOCK_LAST_FLAG = 2 };

struct rwlock {
    uint32_t readers, writers, phase_futex, writers_futex;
    uint64_t padding;
    uint32_t writer, is_shared;
    uint64_t more_padding[2];
    uint32_t flags;
};

struct semaphore {
    uint32_t value, waiters, sharing;
};

struct stream_lock {
    uint32_t word, count;
    uint64_t owner;
};

struct futex {
    struct remote remote;
    uint64_t address;
    uint32_t command, value;
    bool is_shared, has_timeout;
};

#define NO_MATCH ((struct glibc_object){.kind = WAIT_NONE})
#define READ(remote, address, object) remote_read_all(remote, address, object, sizeof *(object))

static bool may_be(const struct glibc_wait *wait, enum wait_kind kind)
{
    return wait->named == kind || wait->named == WAIT_NONE;
}

static bool is_plain_wait(const struct futex *futex)
{
    return futex->command == FUTEX_WAIT || futex->command == FUTEX_WAIT_BITSET;
}

static bool is_thread(struct remote remote, uint64_t address)
{
    for (size_t i = 0; i < COUNT_OF(glibc_self_pointers); i++) {
        uint64_t word;
        if (!READ(remote, address + glibc_self_pointers[i].at, &word) ||
            word != address + glibc_self_pointers[i].to)
            return false;
    }
    return true;
}

static bool mutex_fits(const struct mutex *mutex, const struct futex *futex)
{
    uint32_t protocol = mutex->kind & ~(uint32_t)(MUTEX_TYPE | MUTEX_SHARED | MUTEX_ELISION);
    if (!(mutex->kind & MUTEX_SHARED) != !futex->is_shared)
        return false;
    if ((protocol & ~(uint32_t)MUTEX_ROBUST) == MUTEX_INHERITS)
        return futex->command == FUTEX_LOCK_PI || futex->command == FUTEX_LOCK_PI2;
    if (!is_plain_wait(futex))
        return false;
    if (protocol == MUTEX_ROBUST)
        return futex->value & FUTEX_WAITERS;
    if (mutex->previous || mutex->next || mutex->owner > MOST_IDS || mutex->users > MOST_IDS)
        return false;
    if (protocol == MUTEX_PROTECTS)
        return (futex->value & MUTEX_BELOW_CEILING) == CONTENDED;
    return !protocol && futex->value == CONTENDED && mutex->word <= CONTENDED &&
           (!mutex->count || (mutex->kind & MUTEX_TYPE) == MUTEX_RECURSIVE);
}

static struct glibc_object read_mutex(const struct glibc_wait *wait, const struct futex *futex)
{
    /* A condition variable retakes its mutex with no timeout, and so with no bit set. */
    bool retakes = wait->named == WAIT_CONDITION && futex->command != FUTEX_WAIT_BITSET;
    struct mutex mutex;
    if (!(may_be(wait, WAIT_MUTEX) || retakes) || futex->address % sizeof(uint64_t) ||
        !READ(futex->remote, futex->address, &mutex) || !mutex_fits(&mutex, futex))
        return NO_MATCH;
    bool word_is_owner = mutex.kind & (MUTEX_ROBUST | MUTEX_INHERITS);
    uint32_t owner = word_is_owner ? mutex.word & FUTEX_TID_MASK : mutex.word ? mutex.owner : 0;
    /* Rust's mutex waits so, and is followed by the data that it guards. */
    bool is_unusual_call = futex->command == FUTEX_WAIT_BITSET && !futex->has_timeout;
    if (wait->named != WAIT_MUTEX && (!owner || !mutex.users || is_unusual_call))
        return NO_MATCH;
    return (struct glibc_object){WAIT_MUTEX, futex->address, .owner = owner};
}

/* When the kernel says that a priority-inheriting mutex can never be acquired, glibc sleeps forever
 * on a local variable. The call then no longer shows which mutex it was. */
static struct glibc_object read_refused_mutex(const struct glibc_wait *wait,
                                              const struct futex *futex)
{
    /* 2.31 sets no bits, and that call is too common to count without a name. */
    bool is_named = wait->named == WAIT_MUTEX && futex->command == FUTEX_WAIT;
    if (!may_be(wait, WAIT_MUTEX) || !wait->is_on_own_frame || futex->value ||
        (futex->command != FUTEX_WAIT_BITSET && !is_named))
        return NO_MATCH;
    return (struct glibc_object){WAIT_MUTEX, .is_refused = true};
}

static struct glibc_object read_rwlock(const struct glibc_wait *wait, const struct futex *futex)
{
    /* Readers that give way to a writer wait on the first word, with their count in it. */
    bool is_on_count = futex->value >> RWLOCK_READER_SHIFT;
    uint64_t address = futex->address;
    if (!is_on_count)
        address -= address % sizeof(uint64_t) ? offsetof(struct rwlock, writers_futex)
                                              : offsetof(struct rwlock, phase_futex);
    struct rwlock lock;
    if (!may_be(wait, WAIT_RWLOCK) || futex->command != FUTEX_WAIT_BITSET ||
        !(futex->value & CONTENDED) || !READ(futex->remote, address, &lock) || lock.padding ||
        lock.writer > MOST_IDS || lock.is_shared != futex->is_shared ||
        lock.flags > RWLOCK_LAST_FLAG ||
        (wait->named == WAIT_NONE && (is_on_count || !(lock.readers & RWLOCK_WRITER))))
        return NO_MATCH;
    if (!(lock.readers & RWLOCK_WRITE_PHASE))
        return (struct glibc_object){WAIT_RWLOCK, address,
                                     .readers = lock.readers >> RWLOCK_READER_SHIFT};
    return (struct glibc_object){WAIT_RWLOCK, address,
                                 .owner = lock.readers & RWLOCK_WRITER ? lock.writer : 0};
}

static struct glibc_object read_join(const struct glibc_wait *wait, const struct futex *futex)
{
    static const struct {
        uint64_t offset;
        uint32_t least, most; /* of the value that is waited on */
    } words[] = {{GLIBC_THREAD_ID_AT, 1, MOST_IDS},
                 {GLIBC_THREAD_STATE_AT, THREAD_EXITING, THREAD_JOINABLE}};
    if (!may_be(wait, WAIT_JOIN) || !is_plain_wait(futex) || !futex->is_shared)
        return NO_MATCH;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        uint64_t thread = futex->address - words[i].offset;
        uint32_t id, word;
        /* The word comes last: once it has changed, the descriptor may be another thread's. */
        if (futex->value >= words[i].least && futex->value <= words[i].most &&
            is_thread(futex->remote, thread) &&
            READ(futex->remote, thread + GLIBC_THREAD_ID_AT, &id) &&
            READ(futex->remote, futex->address, &word))
            return (struct glibc_object){WAIT_JOIN,
                                         .owner = word == futex->value && id <= MOST_IDS ? id : 0};
    }
    return NO_MATCH;
}

/* malloc() and others wait in the same function, but no thread's address follows their word. */
static struct glibc_object read_stream_lock(const struct glibc_wait *wait,
                                            const struct futex *futex)
{
    struct stream_lock lock;
    int32_t id;
    if (!may_be(wait, WAIT_STDIO_LOCK) || futex->command != FUTEX_WAIT || futex->is_shared ||
        futex->value != CONTENDED || !READ(futex->remote, futex->address, &lock) || !lock.word ||
        !is_thread(futex->remote, lock.owner) ||
        !READ(futex->remote, lock.owner + GLIBC_THREAD_ID_AT, &id))
        return NO_MATCH;
    return (struct glibc_object){WAIT_STDIO_LOCK, futex->address,
                                 .owner = id > 0 ? (uint32_t)id : 0, .owner_has_exited = id <= 0};
}

/* The futex is one of two words in a condition variable, so the variable's address is unknown. */
static struct glibc_object read_condition(const struct glibc_wait *wait, const struct futex *futex)
{
    bool may_be_mutex = futex->command != FUTEX_WAIT_BITSET &&
                        futex->address % sizeof(uint64_t) == 0 &&
                        (futex->value || futex->command != FUTEX_WAIT);
    if (wait->named != WAIT_CONDITION || may_be_mutex)
        return NO_MATCH;
    return (struct glibc_object){.kind = WAIT_CONDITION, .address = futex->address};
}

static struct glibc_object read_semaphore(const struct glibc_wait *wait, const struct futex *futex)
{
    struct semaphore semaphore;
    if (!may_be(wait, WAIT_SEMAPHORE) || !wait->has_names || futex->value ||
        futex->command != FUTEX_WAIT_BITSET || !READ(futex->remote, futex->address, &semaphore) ||
        semaphore.sharing != (futex->is_shared ? FUTEX_PRIVATE_FLAG : 0) ||
        (wait->named == WAIT_NONE && (!semaphore.waiters || semaphore.waiters > MOST_IDS)))
        return NO_MATCH;
    return (struct glibc_object){.kind = WAIT_SEMAPHORE, .address = futex->address};
}

struct glibc_object glibc_object_read(const struct glibc_wait *wait)
{
    static struct glibc_object (*const readers[])(const struct glibc_wait *,
                                                  const struct futex *) = {
        read_join,   read_stream_lock, read_mutex,     read_refused_mutex,
        read_rwlock, read_condition,   read_semaphore,
    };
    const uint64_t *arguments = wait->call->arguments;
    struct futex futex = {wait->remote,
                          arguments[0],
                          (uint32_t)arguments[1] & FUTEX_CMD_MASK,
                          (uint32_t)arguments[2],
                          !(arguments[1] & FUTEX_PRIVATE_FLAG),
                          arguments[3] != 0};
    struct glibc_object object = NO_MATCH;
    for (size_t i = 0; i < COUNT_OF(readers) && object.kind == WAIT_NONE; i++)
        object = readers[i](wait, &futex);
    if (object.kind == WAIT_NONE)
        object = (struct glibc_object){WAIT_FUTEX, .address = futex.address};
    object.is_shared = futex.is_shared && object.kind != WAIT_JOIN;
    return object;
}

struct glibc_object glibc_object_guess(struct glibc_wait wait, bool is_loose)
{
    /* Each is what a function's name might say, which makes the check of the memory less strict. */
    static const enum wait_kind guesses[] = {WAIT_NONE, WAIT_RWLOCK, WAIT_MUTEX};
    for (size_t i = 0; i < COUNT_OF(guesses) - !is_loose; i++) {
        wait.named = guesses[i];
        struct glibc_object object = glibc_object_read(&wait);
        object.is_guess = i > 0;
        if (object.owner || object.owner_has_exited || object.is_refused || object.readers)
            return object;
    }
    return (struct glibc_object){.kind = WAIT_FUTEX};
}

bool glibc_call_is_contended(const struct system_call *call)
{
    uint32_t command = (uint32_t)call->arguments[1] & FUTEX_CMD_MASK;
    return call->arguments[2] & (CONTENDED | FUTEX_WAITERS) || command == FUTEX_LOCK_PI ||
           command == FUTEX_LOCK_PI2;
}

pid_t glibc_thread_id(struct remote remote, uint64_t thread)
{
    pid_t id;
    return is_thread(remote, thread) && READ(remote, thread + GLIBC_THREAD_ID_AT, &id) ? id : 0;
}

pid_t glibc_thread_id_by_pointer(struct remote remote, uint64_t thread_pointer)
{
    pid_t id = 0;
    for (uint64_t below = 0; !id && below <= GLIBC_THREAD_FARTHEST; below += CALL_ALIGNMENT)
        id = glibc_thread_id(remote, thread_pointer - below);
    return id;
}

int glibc_stream_descriptor(struct remote remote, uint64_t stream, uint64_t lock)
{
    uint64_t its_lock;
    int descriptor;
    return READ(remote, stream + offsetof(FILE, _lock), &its_lock) && its_lock == lock &&
                   READ(remote, stream + offsetof(FILE, _fileno), &descriptor)
               ? descriptor
               : -1;
}

uint64_t glibc_stream_beside(uint64_t lock)
{
    return lock - sizeof(void *) - sizeof(FILE);
}
