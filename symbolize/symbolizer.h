/* Names the addresses of one module. Opening one may take long: never do it in the tick loop. */
#pragma once

#include "base/scope.h"
#include "symbolize/debug_files/debug_files.h"

struct symbolizer;

/* Strings are raw bytes from the file. Any but `name` may be NULL. */
struct named_frame {
    const char *name;        /* demangled, with no parameters or version; else "module+0xSTART" */
    const char *system_name; /* the symbol, less a clone suffix; NULL exactly if code has no name */
    const char *aliases;     /* other names at the same address, one a line */
    const char *file;        /* the one that holds `line` */
    uint32_t line;           /* in all but the innermost frame, that of the inlined call */
    uint32_t start_line;     /* 0 unless the function starts in `file` */
};

/* Retains the module. Never fails: what cannot be read has no names. */
struct symbolizer *symbolizer_create(struct module *module, const struct debug_search *search);
struct symbolizer *symbolizer_create_from(struct module *module, struct debug_files *taken);
void symbolizer_destroy(struct symbolizer *symbolizer);
DECLARE_OWNED(symbolizer);

/* Does now what the first lookup would. */
void symbolizer_open_dwarf(struct symbolizer *symbolizer);

/* The frames at `address`, innermost first; there is always one. Borrowed until the next call. */
size_t symbolizer_find(struct symbolizer *symbolizer, struct file_address address,
                       const struct named_frame **frames);

/* Whether its debug data may have been written over, so that its answers can't be trusted. */
bool symbolizer_is_stale(const struct symbolizer *symbolizer);
