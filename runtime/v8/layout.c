#include "runtime/v8/layout.h"

#include "base/array.h"

enum { OLDEST_MAJOR = 10, NEWEST_MAJOR = 14, OLDEST_NODE = 18, NEWEST_NODE = 26 };

bool v8_layout_read(struct v8_layout *layout, struct remote remote,
                    const struct code_region *region, struct error *problem)
{
    struct v8_layout found = {0};
    const struct {
        enum runtime_symbol symbol;
        int32_t *value;
    } constants[] = {
        {SYMBOL_V8_MAJOR, &found.major},
        {SYMBOL_V8_MINOR, &found.minor},
        {SYMBOL_V8_REFERENCE_SIZE, &found.reference_size},
        {SYMBOL_V8_FUNCTION_SHARED, &found.function_shared},
        {SYMBOL_V8_SHARED_SCOPE, &found.shared_scope},
        {SYMBOL_V8_SHARED_SCRIPT, &found.shared_script},
        {SYMBOL_V8_SHARED_FLAGS, &found.shared_flags},
        {SYMBOL_V8_SCOPE_VARIABLES, &found.scope_variables},
        {SYMBOL_V8_SHARED_TYPE, &found.shared_type},
        {SYMBOL_V8_SCOPE_TYPE, &found.scope_type},
        {SYMBOL_V8_SCRIPT_TYPE, &found.script_type},
        {SYMBOL_V8_DEBUG_INFO_TYPE, &found.debug_info_type},
        {SYMBOL_V8_REGEXP_FRAME, &found.regexp_frame},
        {SYMBOL_V8_WASM_FRAME, &found.wasm_frame},
    };
    bool has_all = true;
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        uint64_t address = code_region_symbol(region, constants[i].symbol);
        if (address && !remote_read_all(remote, address, constants[i].value, sizeof(int32_t)))
            return false;
        has_all &= address || constants[i].symbol == SYMBOL_V8_REGEXP_FRAME;
    }
    if (found.major < OLDEST_MAJOR || found.major > NEWEST_MAJOR)
        return error_set(problem, "stacktap knows V8 %d to %d (Node %d to %d), and this is %d.%d",
                         OLDEST_MAJOR, NEWEST_MAJOR, OLDEST_NODE, NEWEST_NODE, found.major,
                         found.minor);
    if (!has_all || found.reference_size != sizeof(uint64_t))
        return error_set(problem, "this build of V8 %d.%d %s", found.major, found.minor,
                         has_all ? "compresses its pointers" : "lacks some v8dbg constants");
    *layout = found;
    return true;
}

uint64_t v8_number(struct v8_memory memory, uint64_t object, int64_t offset, size_t size)
{
    uint64_t number = 0;
    return v8_is_object(object) &&
                   remote_read_all(memory.remote, object - 1 + (uint64_t)offset, &number, size)
               ? number
               : 0;
}

/* The old copy has the new one's plain address in place of its map. */
uint64_t v8_follow(struct v8_memory memory, uint64_t value)
{
    uint64_t map = v8_number(memory, value, 0, sizeof map);
    return map && map % sizeof map == 0 ? map + 1 : value;
}

int32_t v8_type(struct v8_memory memory, uint64_t object)
{
    enum { MAP_TYPE = 12 };
    uint64_t map = v8_number(memory, object, 0, sizeof map);
    uint16_t type;
    return v8_is_object(map) &&
                   remote_read_all(memory.remote, map - 1 + MAP_TYPE, &type, sizeof type)
               ? type
               : -1;
}
