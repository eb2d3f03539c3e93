/* Finds the piece of generated code at an address, and the calls that were inlined there.
 *
 * Code is freed and its address used again, so what a walk took from the cache counts only once
 * jvm_blobs_confirm() agrees. A zeroed cache is empty. */
#pragma once

#include "runtime/jvm/memory.h"
#include "unwind/walk.h"

enum jvm_blob_kind { BLOB_STUB, BLOB_INTERPRETER, BLOB_COMPILED, BLOB_NATIVE_WRAPPER };

struct jvm_extent {
    uint64_t start, size;
};

struct jvm_blob {
    uint64_t start, end;
    uint64_t fingerprint;
    enum jvm_blob_kind kind;
    char name[64];
    uint64_t code;
    uint64_t frame_size;     /* in bytes, with the return address; 0 if it has no fixed one */
    uint64_t frame_complete; /* the end of its prologue */
    uint64_t entry_return;   /* where Java returns to the JVM's own code, in this blob or not */

    /* Of a method. */
    uint64_t method;
    uint64_t stubs;       /* after its body */
    uint64_t original_pc; /* the offset in a frame that keeps its pc once it is deoptimised */
    struct jvm_extent pcs, scopes, methods;

    /* The cache's own. */
    unsigned char *tables; /* those three, end to end */
    int64_t read_at, confirmed_at;
    bool is_listed, has_run;
};

struct jvm_code_heap {
    uint64_t start, end, map, segment_bits;
};

enum { JVM_MOST_CODE_HEAPS = 8 };

struct jvm_blobs {
    struct jvm_code_heap heaps[JVM_MOST_CODE_HEAPS];
    struct jvm_known_blob *known;  /* array, by address */
    struct jvm_blob **unconfirmed; /* array */
    struct jvm_blob **replaced;    /* array */
    int64_t now;
    size_t size; /* in bytes, roughly */
};

void jvm_blobs_clear(struct jvm_blobs *blobs);

/* Call it before each walk. Blobs last until the next. */
void jvm_blobs_begin(struct jvm_blobs *blobs, struct jvm_memory memory);

/* NULL if the address is in no blob. */
const struct jvm_blob *jvm_blobs_find(struct jvm_blobs *blobs, struct jvm_memory memory,
                                      uint64_t address);

/* False if some blob that was found has gone. It is then forgotten, as is a new one that is
 * not in the walk. */
bool jvm_blobs_confirm(struct jvm_blobs *blobs, struct jvm_memory memory, const struct walk *walk);

/* The compiler describes only calls and safepoints. This gives the first at or after `pc`, and sets
 * `is_exact`; or gives 0. */
uint32_t jvm_blob_scope_at(const struct jvm_blob *blob, uint64_t pc, bool *is_exact);

struct jvm_scope {
    uint64_t method;
    uint32_t index;  /* of the bytecode */
    uint32_t caller; /* the scope that it was inlined into, or 0 */
};

bool jvm_blob_read_scope(const struct jvm_blob *blob, unsigned release, uint32_t offset,
                         struct jvm_scope *scope);
