/* Which lock a Java thread waits for, and who owns it. Call these inside jvm_run(). */
#pragma once

#include "runtime/jvm/objects.h"

enum jvm_lock_kind { JVM_NO_LOCK, JVM_MONITOR, JVM_REENTRANT_LOCK, JVM_READ_WRITE_LOCK };

struct jvm_lock {
    enum jvm_lock_kind kind;
    uint64_t address; /* of the ObjectMonitor; or of the lock's state on the heap, during `epoch` */
    uint64_t epoch;
    uint32_t owner_offset; /* in that state; 0 if its owner cannot be read soundly */
};

/* `thread` is a JavaThread. Only monitors are found unless `heap.objects` is known. */
struct jvm_lock jvm_locks_wanted(struct jvm_heap heap, uint64_t thread);

/* The class of a monitor's object, or "". */
void jvm_locks_class(struct jvm_heap heap, struct jvm_lock lock, char *text, size_t size);

/* At most one is set. */
struct jvm_owner {
    uint64_t thread;     /* a JavaThread, or an address on its stack */
    uint64_t id;         /* see `struct jvm_java_thread` */
    bool has_terminated; /* without unlocking */
};

struct jvm_owner jvm_locks_owner(struct jvm_heap heap, struct jvm_lock lock);
