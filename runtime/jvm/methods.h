/* Names Java methods by the addresses of their Method structures. A class can be unloaded and its
 * addresses used again, so an answer from the cache must be recent, or else be confirmed. A zeroed
 * cache is empty. */
#pragma once

#include "base/interner.h"
#include "runtime/jvm/memory.h"

struct jvm_method {
    uint64_t address;
    uint64_t fingerprint;
    int64_t confirmed_at;
    bool is_listed;
    uint64_t code; /* its bytecodes */
    uint32_t code_size;
    const char *name, *file; /* "com.shop.Cart.total" and "com/shop/Cart.java", or "" */
    struct interned lines;
};

struct jvm_methods {
    struct jvm_method *all; /* array */
    struct id_index index;
    struct interner texts;
    uint32_t *unconfirmed; /* array of positions in `all` */
    size_t size;           /* in bytes, roughly */
};

void jvm_methods_clear(struct jvm_methods *methods);

/* NULL if there is no method there. It is good until the next call, and its texts until the cache
 * is cleared. */
const struct jvm_method *jvm_methods_find(struct jvm_methods *methods, struct jvm_memory memory,
                                          uint64_t address, int64_t since);

/* The same with no read of a known method. It counts only once jvm_methods_confirm() agrees, which
 * checks all in one go. */
const struct jvm_method *jvm_methods_presume(struct jvm_methods *methods, struct jvm_memory memory,
                                             uint64_t address, int64_t since);
bool jvm_methods_confirm(struct jvm_methods *methods, struct jvm_memory memory);

/* The line of the bytecode at `index`, or 0. */
uint32_t jvm_method_line(const struct jvm_method *method, unsigned release, uint32_t index);
