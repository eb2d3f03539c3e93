#include "runtime/jvm/locks.h"

#include "base/text.h"
#include "runtime/jvm/threads.h"

/* Values of Thread.threadStatus, from JVMTI. */
enum { STATUS_TERMINATED = 0x2, STATUS_BLOCKED = 0x400 };

/* Values of a monitor's owner that name no thread. */
enum { ANONYMOUS_OWNER = 1, DEFLATED = 2 };

enum { FIRST_WITH_OBJECT_HANDLES = 16, LONGEST_NAME = 128 };

static uint64_t status_of(struct jvm_heap heap, uint64_t thread_object)
{
    const struct jvm_objects *objects = heap.objects;
    uint64_t holder = objects->thread_holder
                          ? jvm_objects_reference(heap, thread_object, objects->thread_holder)
                          : thread_object;
    return holder ? jvm_number(heap.memory, holder + objects->thread_status, sizeof(uint32_t)) : 0;
}

static struct jvm_lock blocker_of(struct jvm_heap heap, uint64_t thread_object)
{
    uint64_t blocker = jvm_objects_reference(heap, thread_object, heap.objects->thread_blocker);
    char name[LONGEST_NAME];
    jvm_class_name(heap.memory, jvm_objects_class(heap, blocker), name, sizeof name);
    struct jvm_lock lock = {.address = blocker};
    if (text_starts_with(name, "java.util.concurrent.locks.ReentrantLock$"))
        lock.kind = JVM_REENTRANT_LOCK;
    else if (text_starts_with(name, "java.util.concurrent.locks.ReentrantReadWriteLock$"))
        lock.kind = JVM_READ_WRITE_LOCK;
    if (lock.kind && !heap.objects->moves_while_running)
        lock.owner_offset = jvm_objects_field(
            heap, blocker, "java.util.concurrent.locks.AbstractOwnableSynchronizer",
            "exclusiveOwnerThread");
    return lock;
}

struct jvm_lock jvm_locks_wanted(struct jvm_heap heap, uint64_t thread)
{
    struct jvm_memory memory = heap.memory;
    uint64_t pending = jvm_get(memory, thread, JVM_THREAD_PENDING_MONITOR);
    if (pending || !heap.objects->is_known)
        return (struct jvm_lock){pending ? JVM_MONITOR : JVM_NO_LOCK, .address = pending};
    uint64_t epoch = jvm_objects_epoch(memory), object = jvm_objects_thread(heap, thread);
    uint64_t waiting = jvm_get(memory, thread, JVM_THREAD_WAITING_MONITOR);
    uint64_t mounted = jvm_get(memory, thread, JVM_THREAD_MOUNTED);
    struct jvm_lock lock = {0};
    /* After a notify(), wait() has to take the monitor again. */
    if (waiting && status_of(heap, object) & STATUS_BLOCKED)
        lock = (struct jvm_lock){JVM_MONITOR, .address = waiting};
    else if (!waiting)
        lock = blocker_of(heap, mounted ? jvm_objects_root(heap, mounted, true) : object);
    lock.epoch = epoch;
    return lock.kind && epoch && epoch == jvm_objects_epoch(memory) ? lock : (struct jvm_lock){0};
}

static uint64_t object_of(struct jvm_heap heap, uint64_t monitor)
{
    return jvm_objects_root(heap, jvm_get(heap.memory, monitor, JVM_MONITOR_OBJECT),
                            heap.memory.layout->release >= FIRST_WITH_OBJECT_HANDLES);
}

void jvm_locks_class(struct jvm_heap heap, struct jvm_lock lock, char *text, size_t size)
{
    uint64_t epoch = jvm_objects_epoch(heap.memory);
    jvm_class_name(heap.memory, jvm_objects_class(heap, object_of(heap, lock.address)), text, size);
    if (!heap.objects->is_known || !epoch || epoch != jvm_objects_epoch(heap.memory))
        *text = '\0';
}

/* A thread that locked the object before it had a monitor has only noted it on its lock stack. */
static uint64_t find_anonymous_owner(struct jvm_heap heap, uint64_t monitor)
{
    enum { LOCK_STACK_SIZE = 8 };
    struct jvm_memory memory = heap.memory;
    const uint64_t *at = memory.layout->at;
    uint64_t epoch = jvm_objects_epoch(memory), object = object_of(heap, monitor);
    for (struct jvm_thread_cursor cursor = {0}; object && jvm_threads_next(memory, &cursor);) {
        uint64_t stack = cursor.address + at[JVM_THREAD_LOCK_STACK];
        uint64_t top = cursor.address + jvm_get(memory, stack, JVM_LOCK_STACK_TOP);
        uint64_t entry = stack + at[JVM_LOCK_STACK_BASE];
        for (int i = 0; i < LOCK_STACK_SIZE && entry < top; i++, entry += sizeof entry)
            if (jvm_word(memory, entry) == object)
                return epoch && epoch == jvm_objects_epoch(memory) ? cursor.address : 0;
    }
    return 0;
}

static struct jvm_owner monitor_owner(struct jvm_heap heap, uint64_t monitor)
{
    uint64_t owner = jvm_get(heap.memory, monitor, JVM_MONITOR_OWNER);
    if (owner == ANONYMOUS_OWNER)
        return (struct jvm_owner){.thread = jvm_get(heap.memory, monitor, JVM_MONITOR_STACK_LOCKER)
                                                ?: find_anonymous_owner(heap, monitor)};
    if (owner == DEFLATED || owner == UINT64_MAX)
        return (struct jvm_owner){0};
    return jvm_layout_has(heap.memory.layout, JVM_THREAD_OWNER_ID)
               ? (struct jvm_owner){.id = owner}
               : (struct jvm_owner){.thread = owner};
}

struct jvm_owner jvm_locks_owner(struct jvm_heap heap, struct jvm_lock lock)
{
    if (lock.kind == JVM_MONITOR)
        return monitor_owner(heap, lock.address);
    uint64_t object = jvm_objects_reference(heap, lock.address, lock.owner_offset);
    if (!object)
        return (struct jvm_owner){0};
    struct jvm_owner owner = {.thread =
                                  jvm_word(heap.memory, object + heap.objects->thread_address)};
    /* The thread may have unlocked and then ended, since the lock was read. */
    struct jvm_heap now = {{remote_uncached(heap.memory.remote), heap.memory.layout}, heap.objects};
    owner.has_terminated = !owner.thread && status_of(heap, object) == STATUS_TERMINATED &&
                           jvm_objects_reference(now, lock.address, lock.owner_offset) == object;
    return lock.epoch == jvm_objects_epoch(heap.memory) ? owner : (struct jvm_owner){0};
}
