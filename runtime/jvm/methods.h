/* Names Java methods by the addresses of their Method structures. A class can be unloaded and its
 * addresses used again, so each caller says how old an answer may be. A zeroed cache is empty. */
#pragma once

#include "base/interner.h"
#include "runtime/jvm/memory.h"

struct jvm_method {
    uint64_t address;
    int64_t read_at;
    uint64_t code; /* its bytecodes */
    uint32_t code_size;
    const char *name, *file; /* "com.shop.Cart.total" and "com/shop/Cart.java", or "" */
    struct interned lines;
};

struct jvm_methods {
    struct jvm_method *all; /* array */
    struct id_index index;
    struct interner texts;
    size_t size; /* in bytes, roughly */
};

void jvm_methods_clear(struct jvm_methods *methods);

/* NULL if there is no method there. It is good until the next call, and its texts until the cache
 * is cleared. */
const struct jvm_method *jvm_methods_find(struct jvm_methods *methods, struct jvm_memory memory,
                                          uint64_t address, int64_t read_since);

/* The line of the bytecode at `index`, or 0. */
uint32_t jvm_method_line(const struct jvm_method *method, unsigned release, uint32_t index);
