/* The few symbols by which a language's runtime is recognised. They are read with a file's headers,
 * because the first sample needs them. */
#pragma once

#include "symbolize/elf/address.h"

enum runtime_symbol {
    SYMBOL_PYTHON_EVALUATE, /* every version has it */
    SYMBOL_PYTHON_RUNTIME,
    SYMBOL_PYTHON_LOOP,
    SYMBOL_PYTHON_VERSION,
    SYMBOL_PYTHON_3_8,
    SYMBOL_PYTHON_3_9,
    SYMBOL_PYTHON_3_10,
    SYMBOL_JVM_STRUCTS,
    SYMBOL_JVM_TYPES,
    SYMBOL_V8_MAJOR,
    SYMBOL_V8_MINOR,
    SYMBOL_V8_REFERENCE_SIZE,
    SYMBOL_V8_FUNCTION_SHARED,
    SYMBOL_V8_SHARED_SCOPE,
    SYMBOL_V8_SHARED_SCRIPT,
    SYMBOL_V8_SHARED_FLAGS,
    SYMBOL_V8_SCOPE_VARIABLES,
    SYMBOL_V8_SHARED_TYPE,
    SYMBOL_V8_SCOPE_TYPE,
    SYMBOL_V8_SCRIPT_TYPE,
    SYMBOL_V8_DEBUG_INFO_TYPE,
    SYMBOL_V8_REGEXP_FRAME,
    SYMBOL_V8_WASM_FRAME,
    RUNTIME_SYMBOL_COUNT
};

struct runtime_symbol_place {
    struct file_address address; /* zero if the file does not define it */
    uint64_t size;
};

struct runtime_symbols {
    struct runtime_symbol_place places[RUNTIME_SYMBOL_COUNT];
};

struct Elf;

/* `elf` may be NULL. */
struct runtime_symbols runtime_symbols_read(struct Elf *elf);
