/* A module's global and static variables, from its symbol tables or those of its debug file. The
 * tables are read when they are first needed. */
#pragma once

#include "symbolize/debug_files/debug_files.h"

struct variables;

struct variable {
    struct file_address start;
    uint64_t size;
    bool is_local; /* static, or hidden from other modules */
    bool is_thread_local;
};

/* Never fails. Retains the module; `search` may be NULL, and must outlive the result. */
struct variables *variables_create(struct module *module, const struct debug_search *search);
void variables_destroy(struct variables *variables);
DECLARE_OWNED(variables);

/* Demangled, as "name" or "name+0x28"; or NULL. The caller frees it. An address outside the
 * module's writable segments has no name, and reads no table. */
char *variables_name_at(struct variables *variables, struct file_address address);

/* How many variables answer to a symbol or a demangled name; `found` is one of them. A global hides
 * statics of its name. */
size_t variables_find(struct variables *variables, const char *name, struct variable *found);
