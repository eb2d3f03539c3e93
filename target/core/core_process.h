/* The process of a core file, in the same terms as a live one: an address space, and memory that a
 * `struct remote` reads. A core leaves out code and constants, so those come from the files. */
#pragma once

#include "target/address_space.h"
#include "target/core/core_notes.h"
#include "target/core/file_search.h"

/* A program or a library, where it was loaded. */
struct core_module {
    uint64_t start, end;
    struct load_bias bias;
    struct module *module;
    enum dump_file_state state;
    bool is_program;
};

struct core_process {
    struct remote_source memory; /* first, so that its pointer is also ours */
    struct core_file *file;
    struct core_notes notes;
    uint64_t size;               /* see core_file_size() */
    struct core_module *modules; /* array, by address */
    bool lacks_modules;          /* there were too many to open */
    size_t rebuilt;
    struct module_set *set;
    struct address_space *space;
};

/* Takes `fd`. Fails if the user's `program` is not the core's. */
struct core_process *core_process_open(int fd, const struct file_search *search,
                                       struct error *error);
void core_process_destroy(struct core_process *process);
DECLARE_OWNED(core_process);

/* NULL if the address is in none. */
const struct core_module *core_process_module(const struct core_process *process, uint64_t address);
