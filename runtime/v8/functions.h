/* Names JavaScript functions, after their thread has been released.
 *
 * The collector moves objects and uses their addresses again, so the key is a hash of what a
 * function holds now. That takes a few small reads for each frame. A zeroed cache is empty. */
#pragma once

#include "base/interner.h"
#include "runtime/language_stack.h"
#include "runtime/v8/layout.h"

struct v8_functions {
    struct interner keys, texts, script_keys;
    struct language_frame *known; /* array, beside `keys` */
    uint32_t **line_ends;         /* array of arrays, beside `script_keys` */
    size_t size;                  /* in bytes, roughly */
};

void v8_functions_clear(struct v8_functions *functions);

/* What a frame holds. */
struct v8_call {
    uint64_t context, function;
    uint64_t shared, key; /* for v8_functions_name()'s own use */
    size_t position;      /* the caller's */
};

/* Fills in a frame of `named` for each of the array `calls`. Its name is NULL if the function is no
 * longer there, and "" for a step inside V8, as of a promise. The texts last until the next call.
 */
void v8_functions_name(struct v8_functions *functions, struct v8_memory memory,
                       struct v8_call *calls, struct language_frame *named);
