#include "runtime/runtime.h"

#include "runtime/v8/v8.h"
#include "target/live/namespace.h"

#define HEAP_LOCK_AGE SECOND
#define OBJECT_WAIT_AGE (3 * SECOND)

struct runtime {
    struct address_space *space;
    struct python *python;
    struct jvm *jvm;
    struct v8 *v8;
};

struct runtime *runtime_create(struct address_space *space)
{
    struct runtime *runtime = NEW(struct runtime);
    *runtime = (struct runtime){space, python_create(space), jvm_create(space), v8_create(space)};
    return runtime;
}

void runtime_destroy(struct runtime *runtime)
{
    python_destroy(runtime->python);
    jvm_destroy(runtime->jvm);
    v8_destroy(runtime->v8);
    free(runtime);
}

struct python *runtime_python(const struct runtime *runtime)
{
    return runtime->python;
}

const char *runtime_problem(const struct runtime *runtime)
{
    return python_problem(runtime->python) ?: jvm_problem(runtime->jvm) ?: v8_problem(runtime->v8);
}

void runtime_prepare(struct runtime *runtime, struct runtime_thread *thread, pid_t tid)
{
    python_prepare(runtime->python, &thread->python, tid);
}

struct walk runtime_walk(struct runtime *runtime, pid_t tid, struct unwinder *unwinder,
                         const struct snapshot *snapshot)
{
    return jvm_detect(runtime->jvm, tid)
               ? jvm_walk(runtime->jvm, tid, unwinder, snapshot)
               : unwinder_walk(unwinder, address_space_code(runtime->space), snapshot);
}

static void resolve_java(struct runtime *runtime, struct runtime_thread *thread, pid_t tid,
                         struct runtime_reading reading, struct language_stack *stack)
{
    if (!jvm_detect(runtime->jvm, tid)) {
        thread->jvm = (struct jvm_thread){0};
        return;
    }
    if (!thread->inner_tid)
        thread->inner_tid =
            address_space_remote(runtime->space, tid).source ? tid : namespace_inner_tid(tid);
    jvm_resolve(runtime->jvm, &thread->jvm, tid, reading.snapshot, reading.walk, stack);
    jvm_refresh_thread(runtime->jvm, &thread->jvm, tid, thread->inner_tid);
}

/* False if another copy may do better. */
static bool resolve_javascript(struct runtime *runtime, struct runtime_thread *thread, pid_t tid,
                               struct runtime_reading reading, struct language_stack *stack)
{
    bool has_v8 = v8_detect(runtime->v8, tid);
    thread->runs_javascript &= has_v8;
    if (!has_v8)
        return true;
    bool is_whole = v8_resolve(runtime->v8, tid, reading.snapshot, reading.walk, stack);
    thread->runs_javascript |= stack->depth > 0;
    if (reading.is_late)
        stack->depth = 0;
    /* What fails twice running would fail again, and each try may stop the thread. */
    bool may_do_better = !is_whole && !thread->had_unread_function;
    thread->had_unread_function = !is_whole;
    return !may_do_better;
}

static bool awaits_jvm(const struct runtime *runtime, const struct walk *walk)
{
    for (size_t i = 0; jvm_is_awaited(runtime->jvm) && i < walk->depth; i++)
        if (address_space_kind(runtime->space, walk->frames[i].region) == CODE_JIT)
            return true;
    return false;
}

enum language_outcome runtime_resolve(struct runtime *runtime, struct runtime_thread *thread,
                                      pid_t tid, struct runtime_reading reading,
                                      struct language_stack *stack)
{
    *stack = (struct language_stack){0};
    enum language_outcome outcome = reading.is_late
                                        ? LANGUAGE_FINAL
                                        : python_resolve(runtime->python, &thread->python, tid,
                                                         reading.walk, reading.python, stack);
    if (!stack->depth)
        resolve_java(runtime, thread, tid, reading, stack);
    if (!stack->depth && !resolve_javascript(runtime, thread, tid, reading, stack))
        outcome = LANGUAGE_AGAIN;
    bool is_blocked = (thread->inner_tid || thread->runs_javascript) &&
                      !remote_is_readable(address_space_remote(runtime->space, tid));
    return is_blocked || awaits_jvm(runtime, reading.walk) ? LANGUAGE_LATER : outcome;
}

const char *runtime_thread_name(struct runtime *runtime, const struct runtime_thread *thread,
                                pid_t tid)
{
    return *thread->jvm.name ? thread->jvm.name
                             : python_thread_name(runtime->python, &thread->python, tid);
}

static struct runtime_wait describe_java_lock(struct jvm_wait found)
{
    /* Another lock may have its address after a collection. */
    uint64_t on_heap = hash_pair(found.lock.address, found.lock.epoch) | 1;
    switch (found.lock.kind) {
    case JVM_MONITOR:
        /* One of its waiters wakes now and then, only to look again. */
        return (struct runtime_wait){WAIT_MUTEX, found.lock.address, found.name ?: "a monitor",
                                     .is_endless = true};
    case JVM_REENTRANT_LOCK:
        return (struct runtime_wait){WAIT_MUTEX, on_heap, .name = "a ReentrantLock"};
    case JVM_READ_WRITE_LOCK:
        return (struct runtime_wait){WAIT_RWLOCK, on_heap, .name = "a ReentrantReadWriteLock"};
    default:
        return (struct runtime_wait){0};
    }
}

static struct runtime_wait java_wait(struct jvm *jvm, const struct jvm_thread *thread, pid_t tid)
{
    struct jvm_wait found = jvm_wait_of(jvm, tid, thread->address);
    struct runtime_wait wait = describe_java_lock(found);
    wait.java_lock = found.lock;
    wait.java_thread = thread->address;
    if (!wait.kind && found.is_collecting && !thread->is_in_native_method)
        wait.kind = WAIT_GC;
    /* A collection hides the heap and moves locks, and notify() wakes no one. */
    if (found.is_collecting)
        wait.expires_at = clock_now();
    else if (found.lock.kind && found.lock.kind != JVM_MONITOR)
        wait.expires_at = clock_now() + HEAP_LOCK_AGE;
    else if (!found.lock.kind && thread->is_in_object_wait)
        wait.expires_at = clock_now() + OBJECT_WAIT_AGE;
    return wait;
}

struct runtime_wait runtime_wait_of(struct runtime *runtime, const struct runtime_thread *thread,
                                    pid_t tid, uint64_t futex)
{
    uint64_t gil = python_gil_at(runtime->python, futex);
    if (gil)
        return (struct runtime_wait){WAIT_GIL, gil, .name = "the GIL"};
    if (thread->jvm.is_in_sleep)
        return (struct runtime_wait){.kind = WAIT_SLEEP};
    return thread->jvm.address && thread->jvm.has_frames && jvm_detect(runtime->jvm, tid)
               ? java_wait(runtime->jvm, &thread->jvm, tid)
               : (struct runtime_wait){0};
}

pid_t runtime_holder(struct runtime *runtime, pid_t tid, const struct runtime_wait *wait)
{
    if (wait->kind == WAIT_GIL)
        return python_gil_holder(runtime->python, tid, wait->lock);
    return wait->lock && jvm_detect(runtime->jvm, tid)
               ? jvm_holder(runtime->jvm, tid, wait->java_lock, wait->java_thread)
               : 0;
}

bool runtime_is_collecting(struct runtime *runtime, pid_t tid)
{
    return jvm_detect(runtime->jvm, tid) && jvm_is_collecting(runtime->jvm, tid);
}
