#include "inspect/waits/waits.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "inspect/waits/futex_waits.h"
#include "inspect/waits/java_waits.h"
#include "inspect/waits/python_waits.h"
#include "inspect/waits/waiter.h"
#include "target/live/process.h"

struct waits {
    struct dump *dump;
    struct futex_waits *futexes;
    struct wait_lookups lookups;
    struct interner cache_keys;
    struct dump_wait *cached; /* array, numbered as `cache_keys` */
};

/* Everything that a description depends on. Threads with equal keys share one description, so
 * that a thread pool costs no more than one thread. */
struct wait_key {
    int64_t id; /* the pid, or the tid if the description holds for that thread only */
    struct system_call call;
};

struct waits *waits_create(struct dump *dump, const struct debug_search *search)
{
    struct waits *waits = NEW(struct waits);
    *waits = (struct waits){.dump = dump, .futexes = futex_waits_create(dump, search)};
    return waits;
}

void waits_destroy(struct waits *waits)
{
    futex_waits_destroy(waits->futexes);
    open_files_clear(&waits->lookups.files);
    heirs_clear(&waits->lookups.heirs);
    sockets_clear(&waits->lookups.sockets);
    arrfree(waits->lookups.children);
    interner_clear(&waits->cache_keys);
    array_each(wait, waits->cached)
        dump_wait_clear(wait);
    arrfree(waits->cached);
    free(waits);
}

static struct dump_wait describe_call(const struct waiter *waiter)
{
    static void (*const by_kind[WAIT_KIND_COUNT])(const struct waiter *, struct dump_wait *) = {
        [WAIT_FILE_LOCK] = file_lock_wait_describe, [WAIT_CHILD] = child_wait_describe,
        [WAIT_POLL] = poll_wait_describe,           [WAIT_SLEEP] = sleep_wait_describe,
        [WAIT_SIGNAL] = signal_wait_describe,       [WAIT_SEMAPHORE] = ipc_wait_describe,
        [WAIT_UNKNOWN] = ipc_wait_describe,
    };
    struct dump_wait wait = {.kind = system_call_wait_kind(waiter->tid, &waiter->call),
                             .is_timed = true};
    if (waiter->traits->on_descriptor)
        descriptor_wait_describe(waiter, &wait);
    else if (waiter->traits->on_path)
        path_wait_describe(waiter, &wait);
    else if (by_kind[wait.kind])
        by_kind[wait.kind](waiter, &wait);
    signal_exit_describe(waiter, &wait);
    return wait;
}

/* Leaves out the arguments that differ between threads and don't matter, such as buffers. */
static struct wait_key key_of(const struct waiter *waiter)
{
    const struct system_call *call = &waiter->call;
    if (!waiter->traits->on_descriptor && !call_is_epoll(call) && call->number != SYS_flock)
        return (struct wait_key){waiter->tid, *call};
    uint64_t flags = call->number == SYS_flock ? call->arguments[1] : poll_is_timed(call);
    return (struct wait_key){waiter->pid, {call->number, {call->arguments[0], flags}}};
}

static struct dump_wait describe_cached(struct waits *waits, const struct waiter *waiter)
{
    if (waiter->remote.source)
        return saved_wait_describe(waiter);
    struct wait_key key = key_of(waiter);
    uint32_t id = interner_add(&waits->cache_keys, &key, sizeof key);
    if (id == arrlenu(waits->cached))
        arrput(waits->cached, describe_call(waiter));
    return dump_wait_copy(&waits->cached[id]);
}

static struct dump_wait describe_stop(const struct dump_thread *thread)
{
    struct dump_wait wait = {
        .kind = WAIT_STOPPED, .operation = OPERATION_SIGNAL_STOP, .has_other_ways_out = true};
    if (thread->state == DUMP_FROZEN)
        wait.operation = OPERATION_FROZEN;
    if (thread->state == DUMP_TRACED) {
        wait.operation = OPERATION_PTRACE_STOP;
        pid_t tracer = process_tracing(thread->tid);
        if (tracer)
            wait_add_process(&wait, tracer);
    }
    return wait;
}

/* In D state a thread waits for something in the kernel, whatever its call is meant to wait for.
 * So its holders and details don't apply, except for vfork(), which always waits in D state. */
static void make_uninterruptible(const struct waiter *waiter, struct dump_wait *wait)
{
    if (wait->operation != OPERATION_VFORK) {
        struct dump_wait bare = {.operation = wait->operation, .on = wait->on, .is_timed = true};
        dump_wait_clear(wait);
        *wait = bare;
    }
    struct wait_channel channel = wait_channel_read(waiter->tid);
    wait->kind = WAIT_DISK;
    wait->kernel_function = channel.name[0] ? dump_text(waiter->dump, "%s", channel.name) : NULL;
}

struct dump_wait waits_describe_stopped_lock(struct waits *waits,
                                             const struct inspected_process *process,
                                             const struct inspected_thread *thread)
{
    /* Only plain waits: a waiter for a priority-inheriting mutex may already own it. */
    uint32_t command = (uint32_t)thread->call.arguments[1] & FUTEX_CMD_MASK;
    struct dump_wait wait = java_waits_describe_lock(waits->dump, process, thread);
    if (!wait.kind && thread->call.number == SYS_futex &&
        (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET))
        wait = futex_waits_describe(waits->futexes, process, thread, &thread->call);
    wait.call = system_call_traits(SYS_futex)->name;
    wait.call_number = SYS_futex;
    return wait;
}

struct dump_wait waits_describe(struct waits *waits, const struct inspected_process *process,
                                const struct inspected_thread *thread)
{
    const struct dump_thread *entry = thread->entry;
    if (dump_state_is_stopped(entry->state))
        return describe_stop(entry);
    if (entry->is_kernel_worker && entry->state == DUMP_SLEEPING)
        return (struct dump_wait){.kind = WAIT_UNKNOWN,
                                  .operation = OPERATION_KERNEL_WORK,
                                  .is_timed = true,
                                  .call_number = NO_SYSTEM_CALL};
    struct waiter waiter = {
        .dump = waits->dump,
        .lookups = &waits->lookups,
        .pid = process->entry->pid,
        .tid = entry->tid,
        .remote = thread->remote,
        .snapshot = &thread->snapshot,
        .call =
            thread->remote.source ? thread->call : system_call_original(entry->tid, &thread->call),
    };
    waiter.traits = system_call_traits(waiter.call.number);
    struct dump_wait wait = java_waits_describe_lock(waits->dump, process, thread);
    if (!wait.kind)
        wait = waiter.traits->wait == WAIT_FUTEX
                   ? futex_waits_describe(waits->futexes, process, thread, &waiter.call)
                   : describe_cached(waits, &waiter);
    java_waits_name_call(thread, &wait);
    python_waits_describe(waits->dump, process, thread, &waiter.call, &wait);
    if (entry->state == DUMP_UNINTERRUPTIBLE)
        make_uninterruptible(&waiter, &wait);
    wait.call = waiter.traits->name;
    wait.call_number = waiter.call.number;
    return wait;
}
