/* The C and fiber libraries' few pieces of assembly at which a stack begins or changes, and whose
 * CFI is missing or wrong. They are recognised by their bytes, since most files lack symbols for
 * them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum libc_stub {
    STUB_NONE,
    STUB_ROOT,          /* the outermost code of a thread or a coroutine */
    STUB_BEFORE_ROOT,   /* the byte before that code, where a return address to it is looked up */
    STUB_CLONE,         /* clone() at its system call, which both threads return from */
    STUB_SIGNAL_RETURN, /* where a signal handler returns to, and the byte before */
};

/* A return address that no call made is looked up at offset -1. `?` stands for any byte. */
struct stub_pattern {
    const char *bytes;
    size_t size;
    int first, last; /* the offsets from its start that `kind` applies to */
    enum libc_stub kind;
};

/* Each architecture has its own. The first that matches counts. */
extern const struct stub_pattern stub_patterns[];
extern const size_t stub_pattern_count;

enum { LIBC_STUB_MARGIN = 32 }; /* no stub reaches further from an address in it */

/* The stub that holds the byte `code[LIBC_STUB_MARGIN]`. */
enum libc_stub libc_stubs_match(const unsigned char code[2 * LIBC_STUB_MARGIN]);

/* False if no stub lies within these bytes. */
bool libc_stubs_may_occur(const unsigned char *code, size_t size);
