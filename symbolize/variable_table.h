/* A module's global and static variables, from its symbol tables or those of its debug file. This
 * parses them, so it is for a worker: see symbolize/variables.h. */
#pragma once

#include "symbolize/debug_files/debug_files.h"

struct variable_table;

struct variable {
    struct file_address start;
    uint64_t size;
    bool is_local; /* static, or hidden from other modules */
    bool is_thread_local;
};

/* Never fails. It lasts as long as the worker, and so must the arguments. */
struct variable_table *variable_table_create(const struct module *module,
                                             struct debug_files *files);

/* As variables_name_at() and variables_find(). */
char *variable_table_name_at(const struct variable_table *table, struct file_address address);
size_t variable_table_find(const struct variable_table *table, const char *name,
                           struct variable *found);
