/* The structures of V8 that this folder follows. Node exports most of their offsets as v8dbg_*
 * constants. A pointer to an object has its lowest bit set; a small integer has not.
 *
 *   a frame, by its frame pointer ── a context, or else a small integer for the frame's type
 *   └── JSFunction ── SharedFunctionInfo (functions.c)
 *                     ├── ScopeInfo ── its name, and its place in the source
 *                     └── Script ── its name and its source (strings.c)
 *
 * What the constants do not tell:
 *   a ScopeInfo has the function's name after its variables, of which it names up to 74 in place
 *   its place in the source comes after that name, but from Node 24 before the variables */
#pragma once

#include "base/error.h"
#include "target/live/remote.h"
#include "unwind/code_map.h"

struct v8_layout {
    int32_t major, minor; /* 0 until it has been read */
    int32_t reference_size;
    int32_t function_shared, shared_scope, shared_script, shared_flags, scope_variables;
    int32_t shared_type, scope_type, script_type, debug_info_type;
    int32_t regexp_frame, wasm_frame; /* the first is 0 in Node 18 */
};

/* On failure, `problem` stays empty if a later try may succeed. */
bool v8_layout_read(struct v8_layout *layout, struct remote remote,
                    const struct code_region *region, struct error *problem);

/* Reads V8's objects, inside remote_run(). Any address may be wild: a read that fails gives 0. */
struct v8_memory {
    struct remote remote;
    const struct v8_layout *layout;
};

static inline bool v8_is_object(uint64_t value)
{
    return value % sizeof value == 1;
}

static inline uint32_t v8_small_integer(uint64_t value)
{
    return (uint32_t)(value >> 32);
}

uint64_t v8_number(struct v8_memory memory, uint64_t object, int64_t offset, size_t size);

/* The object where it is now, if the collector has just moved it; any other value as it is. */
uint64_t v8_follow(struct v8_memory memory, uint64_t value);

static inline uint64_t v8_field(struct v8_memory memory, uint64_t object, int64_t offset)
{
    return v8_follow(memory, v8_number(memory, object, offset, sizeof object));
}

/* -1 if it is no object. */
int32_t v8_type(struct v8_memory memory, uint64_t object);
