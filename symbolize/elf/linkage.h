/* The names by which one module calls another's functions. A name is given as a hash, which is
 * never 0, so that it can pass between processes at a fixed size. */
#pragma once

#include "symbolize/elf/module.h"

struct linkage;

/* Never fails. Borrows both, and `elf` may be NULL. */
struct linkage *linkage_create(const struct module *module, struct Elf *elf);
void linkage_destroy(struct linkage *linkage);

/* The name that a PLT stub at `address` calls; else 0. */
uint32_t linkage_import_at(struct linkage *linkage, struct file_address address);

/* The function that the module offers under `name`; else 0. */
struct file_address linkage_export(struct linkage *linkage, uint32_t name);
