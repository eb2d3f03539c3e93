/* Lists a JVM's Java threads. */
#pragma once

#include "runtime/jvm/objects.h"

struct jvm_java_thread {
    pid_t tid;        /* in its own PID namespace */
    uint64_t address; /* of its JavaThread */
    uint64_t stack_base, stack_size;
    uint64_t owner_id; /* that its monitors bear from JDK 24 */
};

/* An array, by tid. */
struct jvm_java_thread *jvm_threads_list(struct jvm_memory memory);

/* Steps through the JavaThreads, inside jvm_run(). Zero it to start. */
struct jvm_thread_cursor {
    uint64_t address;
    uint32_t count;
};

bool jvm_threads_next(struct jvm_memory memory, struct jvm_thread_cursor *cursor);

/* Inside jvm_run(): 0 if the JavaThread has been freed. */
pid_t jvm_threads_tid(struct jvm_memory memory, uint64_t address);
