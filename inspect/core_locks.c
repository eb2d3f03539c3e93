#include "inspect/core_locks.h"

#include <linux/futex.h>

#include "base/sorted.h"
#include "inspect/waits/wait_peek.h"

struct id_pair {
    pid_t own, listed; /* as the process saw it, and as the core has it */
};

DEFINE_ORDER(by_own_id, struct id_pair, own)

struct owners {
    struct id_pair *ids; /* array, by own id */
    pid_t pid;
    pid_t heir; /* see lock_owners_find_heir() */
    bool is_complete;
};

/* Locks record the ids of the process's PID namespace. The kernel lists those, but a debugger lists
 * the ids of its own. 0 if unknown. */
static pid_t own_id(const struct core_process *core, const struct core_thread *thread)
{
    if (!core->file->is_by_debugger)
        return thread->tid;
    return glibc_thread_id_by_pointer(address_space_remote(core->space, thread->tid),
                                      thread->stopped.thread_pointer);
}

static struct owners list_owners(const struct core_process *core)
{
    struct owners owners = {.pid = core->notes.pid, .is_complete = !core->notes.is_partial};
    array_each(thread, core->notes.threads) {
        pid_t id = own_id(core, thread);
        owners.is_complete &= id > 0;
        if (id > 0)
            arrput(owners.ids, ((struct id_pair){id, thread->tid}));
        if (thread->tid == owners.pid && core->notes.is_forked)
            owners.heir = owners.pid;
    }
    array_sort(owners.ids, by_own_id);
    return owners;
}

static struct dump_holder find_holder(const struct owners *owners, const struct glibc_object *lock)
{
    pid_t id = (pid_t)lock->owner;
    const struct id_pair *pair = array_last_up_to(owners->ids, own, id);
    if (pair && pair->own == id)
        return (struct dump_holder){owners->pid, .tid = pair->listed};
    /* Another process may hold a shared lock. A core leaves out a thread that was exiting, whose
     * join was about to end. */
    if ((!id && !lock->owner_has_exited) || lock->is_shared || lock->kind == WAIT_JOIN ||
        !owners->is_complete)
        return (struct dump_holder){0};
    return (struct dump_holder){owners->pid, id, true, id ? owners->heir : 0};
}

/* Threads are stopped one by one, so another may have released the futex after its waiter was. */
static bool would_wait_again(const struct inspected_thread *thread)
{
    const uint64_t *arguments = thread->call.arguments;
    uint32_t command = (uint32_t)arguments[1] & FUTEX_CMD_MASK, word;
    if (!remote_read_all(thread->remote, arguments[0], &word, sizeof word))
        return false;
    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
        return word & FUTEX_TID_MASK;
    return word == (uint32_t)arguments[2];
}

static struct glibc_object read_lock(const struct inspected_thread *thread)
{
    struct sleeper sleeper = {.kind = WAIT_FUTEX,
                              .call = thread->call,
                              .sp = thread->snapshot.registers.values[REGISTER_SP]};
    return wait_peek_may_be_lock(&sleeper) ? wait_peek_guess_lock(thread->remote, &sleeper)
                                           : (struct glibc_object){.kind = WAIT_FUTEX};
}

void core_locks_find(const struct inspected_process *process, const struct core_process *core)
{
    struct owners owners = list_owners(core);
    array_each(thread, process->threads) {
        if (thread->call.number != SYS_futex)
            continue;
        struct glibc_object object = read_lock(thread);
        struct dump_holder holder = find_holder(&owners, &object);
        bool waits = would_wait_again(thread);
        /* The kernel hands a priority-inheriting mutex to a waiter before that has run. */
        bool is_handed_over = holder.tid == thread->entry->tid &&
                              (thread->call.arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT &&
                              (thread->call.arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET;
        thread->lock = (struct found_lock){.object = object};
        if (!is_handed_over)
            thread->lock.holder = holder;
        thread->entry->is_unchanged =
            waits && !is_handed_over && (object.kind != WAIT_JOIN || holder.pid);
    }
    arrfree(owners.ids);
}
