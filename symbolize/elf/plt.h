/* The stubs through which a module calls other modules' functions. They have no symbols; libbfd
 * works out their names, and is started only once an address lies among them. */
#pragma once

#include "symbolize/elf/module.h"

struct plt;

struct plt_stub {
    struct file_address start;
    char *callee; /* a symbol; NULL if the stub calls whatever `resolver` chose (an ifunc) */
    struct file_address resolver;
};

/* Borrows the module. `elf` is a handle on it, or NULL, and is not kept. Never fails. */
struct plt *plt_create(const struct module *module, struct Elf *elf);
void plt_destroy(struct plt *plt);

/* The stub that covers `address`, or NULL. Borrowed until plt_destroy(). */
const struct plt_stub *plt_find(struct plt *plt, struct file_address address);
