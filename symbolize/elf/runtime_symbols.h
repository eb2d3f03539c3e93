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
