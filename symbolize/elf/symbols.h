/* The symbols of a file's code, from .symtab and .dynsym, by address. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "symbolize/elf/address.h"

struct Elf;
struct symbols;

struct symbol {
    struct file_address start, end;
    const char *name;   /* as in the file: it may end in @VERSION */
    uint32_t enclosing; /* private: one more than the index of an earlier symbol that overlaps */
    uint8_t binding;
    bool is_obsolete; /* a version kept only for old programs */
    bool is_sized;    /* if not, `end` is only a bound: the next symbol or the section's end */
};

/* Never fails. Either file may be NULL; they own the names, and must outlive the table. */
struct symbols *symbols_create(struct Elf *elf, struct Elf *debug);
struct symbols *symbols_create_exported(struct Elf *elf); /* only .dynsym */
void symbols_destroy(struct symbols *symbols);

/* All of them, in order of address. */
size_t symbols_all(const struct symbols *symbols, const struct symbol **all);

/* The innermost symbols that cover `address`, all with one start, the best-known name first.
 * The result is an array, NULL if there are none; the caller frees it with arrfree(). */
struct symbol *symbols_find(const struct symbols *symbols, struct file_address address);

/* Whether the file is stripped, so that unnamed functions may lie between its symbols. */
bool symbols_are_only_exports(const struct symbols *symbols);
