#include "inspect/waits/wait_peek.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/id_index.h"
#include "base/scope.h"
#include "target/live/task.h"

enum { ADDRESS, OPERATION, VALUE, TIMEOUT }; /* futex()'s arguments */
enum { HAS_WAITERS = 2 };                    /* in the word of a mutex, stdio lock or rwlock */
enum { GLIBC_FRAMES_SIZE = 128 };

static bool is_on_own_frame(const struct sleeper *sleeper)
{
    return sleeper->call.arguments[ADDRESS] - sleeper->sp < GLIBC_FRAMES_SIZE;
}

bool wait_peek_may_be_lock(const struct sleeper *sleeper)
{
    /* A thread that was stopped in futex() will go on waiting when it is continued. */
    if (sleeper->kind != WAIT_FUTEX &&
        (sleeper->kind != WAIT_STOPPED || sleeper->call.number != SYS_futex))
        return false;
    const uint64_t *arguments = sleeper->call.arguments;
    bool may_be_join = (uint32_t)arguments[VALUE] && !(arguments[OPERATION] & FUTEX_PRIVATE_FLAG);
    return glibc_call_is_contended(&sleeper->call) || may_be_join || is_on_own_frame(sleeper);
}

static struct glibc_wait wait_of(struct remote remote, const struct sleeper *sleeper)
{
    return (struct glibc_wait){remote, &sleeper->call, .is_on_own_frame = is_on_own_frame(sleeper)};
}

struct glibc_object wait_peek_at_lock(const struct sleeper *sleeper)
{
    SCOPED(fd_close) int mem_fd = remote_open_mem(sleeper->pid, sleeper->tid);
    return glibc_object_guess(
        wait_of((struct remote){sleeper->tid, mem_fd, .pid = sleeper->pid}, sleeper), false);
}

struct glibc_object wait_peek_guess_lock(struct remote remote, const struct sleeper *sleeper)
{
    return glibc_object_guess(wait_of(remote, sleeper), true);
}

bool wait_peek_is_marked(struct remote remote, const struct sleeper *sleeper)
{
    const uint64_t *arguments = sleeper->call.arguments;
    uint32_t word, command = (uint32_t)arguments[OPERATION] & FUTEX_CMD_MASK;
    bool holds_id =
        arguments[VALUE] & FUTEX_WAITERS || command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
    return remote_read_all(remote, arguments[ADDRESS], &word, sizeof word) &&
           word & (holds_id ? FUTEX_WAITERS : HAS_WAITERS);
}

bool wait_peek_is_timed(const struct sleeper *sleeper)
{
    return (sleeper_wants_lock(sleeper) ? !sleeper->runtime.is_endless
                                        : wait_peek_may_be_lock(sleeper)) &&
           sleeper->call.arguments[TIMEOUT];
}

bool wait_peek_is_endless_futex(const struct sleeper *sleeper)
{
    return sleeper->kind == WAIT_FUTEX && !sleeper->call.arguments[TIMEOUT];
}

bool wait_peek_is_unmoved(const struct sleeper *sleeper)
{
    struct run_mark mark;
    return !sleeper->arrivals ||
           (task_peek_mark(sleeper->tid, &mark) && mark.arrivals == sleeper->arrivals);
}

bool wait_peek_has_unknown_holder(const struct sleeper *sleeper)
{
    /* By its call, since the parent of a vfork() is in D state. */
    return sleeper->kind == WAIT_PIPE || sleeper->kind == WAIT_FILE_LOCK ||
           system_call_traits(sleeper->call.number)->wait == WAIT_CHILD;
}

bool wait_peek_at_thread(pid_t tid, struct sleeper *sleeper)
{
    *sleeper = (struct sleeper){.tid = tid, .call.number = NO_SYSTEM_CALL};
    struct blocked_place place;
    enum activity activity = task_peek_activity(tid, &place);
    if (activity != ACTIVITY_BLOCKED)
        return activity != ACTIVITY_GONE;
    sleeper->call = place.call;
    sleeper->sp = place.registers.values[REGISTER_SP];
    sleeper->kind = system_call_wait_kind(tid, &place.call);
    return sleeper->sp != 0; /* a zombie has no stack */
}

uint64_t wait_peek_fingerprint(const struct sleeper *sleeper)
{
    uint32_t owner = wait_peek_may_be_lock(sleeper) ? wait_peek_at_lock(sleeper).owner : 0;
    if (!owner && !wait_peek_has_unknown_holder(sleeper))
        return 0;
    return hash_pair(hash_bytes(sleeper->call.arguments, sizeof sleeper->call.arguments), owner) |
           1;
}
