/* The structures of HotSpot that this folder follows. A JVM lists their fields by name in
 * gHotSpotVMStructs, so a version needs no table here, only the names that it uses.
 *
 *   CodeCache ── CodeHeap ── segment map ── CodeBlob, a piece of generated code (blobs.c)
 *                                           ├── the interpreter, or a stub
 *                                           └── nmethod, a compiled method
 *                                               └── PcDesc ── scopes: the calls inlined there
 *   Method ── ConstMethod ── bytecodes, line table; ConstantPool ── names (methods.c)
 *   Threads ── JavaThread (threads.c)
 *              ├── OSThread ── the kernel's id
 *              ├── the ObjectMonitor that it waits for ── its owner (locks.c)
 *              └── its java.lang.Thread ── name; parkBlocker ── exclusiveOwnerThread (objects.c)
 *
 * What the tables do not tell:
 *   9   an interpreted frame gains a slot; a String holds bytes
 *   16  a monitor holds its object by a handle
 *   20  compressed numbers avoid the byte 0
 *   23  an array's elements need not start at a word */
#pragma once

#include "base/error.h"
#include "target/live/remote.h"

enum jvm_field {
    /* Addresses of globals. */
    JVM_MAJOR_VERSION,
    JVM_CODE_HEAP,
    JVM_CODE_HEAPS,
    JVM_ENTRY_RETURN,
    JVM_FIRST_THREAD,
    JVM_THREAD_LIST,
    JVM_COLLECTED_HEAP,
    JVM_OBJECT_BASE,
    JVM_OBJECT_SHIFT,
    JVM_CLASS_BASE,
    JVM_CLASS_SHIFT,
    JVM_FLAGS,
    JVM_FLAG_COUNT,

    /* Offsets. */
    JVM_FLAG_NAME,
    JVM_FLAG_VALUE,
    JVM_VECTOR_LENGTH,
    JVM_VECTOR_ITEMS,
    JVM_CODE_HEAP_MEMORY,
    JVM_CODE_HEAP_MAP,
    JVM_CODE_HEAP_SEGMENT_BITS,
    JVM_SPACE_START,
    JVM_SPACE_END,
    JVM_BLOCK_IS_USED,
    JVM_BLOB_NAME,
    JVM_BLOB_SIZE,
    JVM_BLOB_FRAME_SIZE,
    JVM_BLOB_FRAME_COMPLETE,
    JVM_BLOB_CODE,
    JVM_BLOB_CODE_OFFSET,
    JVM_BLOB_DATA_OFFSET,
    JVM_BLOB_MUTABLE_DATA,
    JVM_BLOB_MUTABLE_SIZE,
    JVM_BLOB_RELOCATION_SIZE,
    JVM_NMETHOD_METHOD,
    JVM_NMETHOD_ID,
    JVM_NMETHOD_STUBS,
    JVM_NMETHOD_ORIGINAL_PC,
    JVM_NMETHOD_METADATA,
    JVM_NMETHOD_PCS,
    JVM_NMETHOD_SCOPES,
    JVM_NMETHOD_SCOPES_OFFSET,
    JVM_NMETHOD_DEPENDENCIES,
    JVM_NMETHOD_IMMUTABLE_DATA,
    JVM_NMETHOD_IMMUTABLE_SIZE,
    JVM_METHOD_CONSTANT_PART,
    JVM_METHOD_POOL,
    JVM_METHOD_FLAGS,
    JVM_METHOD_CODE_SIZE,
    JVM_METHOD_NAME,
    JVM_POOL_CLASS,
    JVM_POOL_LENGTH,
    JVM_POOL_SOURCE_FILE,
    JVM_CLASS_NAME,
    JVM_CLASS_PARENT,
    JVM_CLASS_POOL,
    JVM_CLASS_SOURCE_FILE,
    JVM_CLASS_FIELDS,
    JVM_CLASS_FIELD_COUNT,
    JVM_CLASS_FIELD_STREAM,
    JVM_SYMBOL_LENGTH,
    JVM_SYMBOL_BYTES,
    JVM_LIST_LENGTH,
    JVM_LIST_THREADS,
    JVM_THREAD_NEXT,
    JVM_THREAD_OS_THREAD,
    JVM_THREAD_OBJECT,
    JVM_THREAD_MOUNTED,
    JVM_THREAD_STACK_BASE,
    JVM_THREAD_STACK_SIZE,
    JVM_THREAD_PENDING_MONITOR,
    JVM_THREAD_WAITING_MONITOR,
    JVM_THREAD_OWNER_ID,
    JVM_THREAD_LOCK_STACK,
    JVM_LOCK_STACK_TOP,
    JVM_LOCK_STACK_BASE,
    JVM_OS_THREAD_ID,
    JVM_MONITOR_OBJECT,
    JVM_MONITOR_OWNER,
    JVM_MONITOR_STACK_LOCKER,
    JVM_HEAP_IS_COLLECTING,
    JVM_HEAP_COLLECTIONS,

    /* Sizes. */
    JVM_SIZE_OF_FLAG,
    JVM_SIZE_OF_BLOCK,
    JVM_SIZE_OF_METHOD_CONSTANT_PART,
    JVM_SIZE_OF_POOL,
    JVM_FIELD_COUNT
};

struct jvm_layout {
    unsigned release; /* such as 17 */
    uint64_t at[JVM_FIELD_COUNT];
    uint8_t width[JVM_FIELD_COUNT]; /* in bytes; 0 if this release lacks the field */
    bool has_thread_handles;        /* a JavaThread holds its java.lang.Thread by a handle */
};

struct jvm_tables {
    uint64_t structs, types; /* the addresses of gHotSpotVMStructs and gHotSpotVMTypes */
    uint64_t start_mark;     /* of a word that is 0 until the JVM has started; or 0 if unknown */
    int failures;
};

/* The library fills in its tables as it is loaded, so they count only once the JVM has started. On
 * failure, `problem` stays empty if a later try may succeed. */
bool jvm_layout_read(struct jvm_layout *layout, struct remote remote, struct jvm_tables *tables,
                     struct error *problem);

static inline bool jvm_layout_has(const struct jvm_layout *layout, enum jvm_field field)
{
    return layout->width[field];
}
