/* Names copied frames, after their thread has been released.
 *
 * Code is freed and its address used again, so the key is a hash of what the code object holds now.
 * That takes two small reads for each function in a stack. A zeroed cache is empty. */
#pragma once

#include "base/interner.h"
#include "runtime/language_stack.h"
#include "runtime/python/frames.h"

struct python_code_cache {
    uint64_t code_type;
    struct interner keys, texts;
    struct python_code *codes; /* array, beside the keys */
    struct interner instructions;
    uint32_t *lines;             /* array, beside those */
    size_t size;                 /* of the texts and line tables */
    struct python_place *places; /* array, reused */
};

void python_code_cache_clear(struct python_code_cache *cache);

/* Fills in a frame of `named` for each of the copy's, but for its position. Its name is NULL if it
 * is an entry, or one that Python's own tracebacks leave out. False if some frame's code is none.
 * The texts last until the next call. */
bool python_code_cache_name(struct python_code_cache *cache, const struct python_layout *layout,
                            struct remote remote, struct python_copy copy,
                            struct language_frame *named);
