/* Reads objects on the Java heap, inside jvm_run(). The collector moves them, so a result holds
 * only if jvm_objects_epoch() is the same before and after, and is not 0. */
#pragma once

#include "runtime/jvm/memory.h"

/* What the JVM's flags chose, and where java.lang.Thread and String have their fields. */
struct jvm_objects {
    bool is_known;
    bool has_narrow_references, has_narrow_classes, has_compact_headers;
    bool has_coloured_references;
    bool moves_while_running; /* so a reference may lead to an old copy */
    uint64_t base, shift, class_base, class_shift;
    uint32_t thread_name, thread_blocker, thread_status, thread_holder, thread_address;
    uint32_t string_value, string_coder; /* all are 0 if there is no such field */
};

/* `thread` is any JavaThread. Leaves `is_known` false if that has no object yet. */
void jvm_objects_learn(struct jvm_objects *objects, struct jvm_memory memory, uint64_t thread);

/* It changes with each pause for a collection, and is 0 during one. */
uint64_t jvm_objects_epoch(struct jvm_memory memory);

struct jvm_heap {
    struct jvm_memory memory;
    const struct jvm_objects *objects;
};

/* A reference that one of HotSpot's structures holds, directly or by a handle. */
uint64_t jvm_objects_root(struct jvm_heap heap, uint64_t held, bool is_handle);

/* A JavaThread's java.lang.Thread. */
uint64_t jvm_objects_thread(struct jvm_heap heap, uint64_t thread);

uint64_t jvm_objects_reference(struct jvm_heap heap, uint64_t object, uint32_t offset);
uint64_t jvm_objects_class(struct jvm_heap heap, uint64_t object);

/* The offset of a field that `declarer` declares, if that is the object's class or an ancestor. */
uint32_t jvm_objects_field(struct jvm_heap heap, uint64_t object, const char *declarer,
                           const char *name);

/* A String in UTF-8, cut to fit; or "". */
void jvm_objects_text(struct jvm_heap heap, uint64_t string, char *text, size_t size);
