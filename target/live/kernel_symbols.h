/* The names of the running kernel's functions, from /proc/kallsyms. */
#pragma once

#include "target/live/kernel_stack.h"

struct kernel_symbols {
    struct kernel_symbol *all; /* array, by address; empty if the addresses are hidden from us */
    char *text;                /* which holds the names */
};

/* Takes the text of that file, which may be NULL. */
struct kernel_symbols kernel_symbols_parse(char *text);
struct kernel_symbols kernel_symbols_read(void);
void kernel_symbols_clear(struct kernel_symbols *symbols);

/* Names a call chain, leaf first. The names are borrowed from `symbols`. */
void kernel_symbols_name(const struct kernel_symbols *symbols, const uint64_t *addresses,
                         size_t count, struct kernel_stack *stack);
