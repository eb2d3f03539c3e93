/* A module's global and static variables. A worker reads its tables when they are first needed. */
#pragma once

#include "symbolize/variable_table.h"

struct variables;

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

/* Whether a lookup found nothing only because the tables could not be read. */
bool variables_are_unreadable(const struct variables *variables);

/* Saves a process and a descriptor, until the next lookup. */
void variables_stop_worker(struct variables *variables);
