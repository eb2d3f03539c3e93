/* The instructions of the functions around some addresses, as libopcodes prints them. The work is
 * done in a child process, because the bytes are untrusted. */
#pragma once

#include "base/interner.h"
#include "base/scope.h"
#include "symbolize/debug_files/debug_search.h"
#include "symbolize/elf/module.h"

/* A longer function is left out. */
enum { DISASSEMBLY_LARGEST_FUNCTION = 4 << 20 };

struct wanted_address {
    struct file_address address;
    bool starts_instruction; /* if so, it can be read even where no function is known */
};

/* Texts are cleaned by text_clean(), but for `file`, and are "" where there is none. */
struct listed_instruction {
    struct file_address address;
    struct file_address part; /* where its function, or that function's cold part, starts */
    uint32_t length, line;
    const char *text;
    const char *target;   /* the function that it calls, or jumps away to */
    const char *function; /* the one that holds it */
    const char *inlined;  /* the innermost inlined call that it belongs to */
    const char *file;
};

struct disassembly {
    struct listed_instruction *instructions; /* array, in order of address */
    struct interner texts;
};

/* Of a file that a saved profile names: see symbolize/debug_files/saved_code.h. */
struct disassembly *disassembly_create(const char *path, const char *build_id,
                                       const struct debug_search *search,
                                       const struct wanted_address *wanted, size_t count,
                                       struct error *error);
void disassembly_destroy(struct disassembly *disassembly);
DECLARE_OWNED(disassembly);

/* The instruction that covers `address`, or NULL. Borrowed. */
const struct listed_instruction *disassembly_find(const struct disassembly *disassembly,
                                                  struct file_address address);
