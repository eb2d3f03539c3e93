/* What DWARF says about one address of code: the parameters of the functions there, and the call
 * that is being made. Each address is looked up once, however many threads are at it. */
#pragma once

#include "inspect/arguments/value_type.h"
#include "symbolize/debug_files/debug_files.h"
#include "unwind/unwinder.h"

/* A location or a value, as it holds at one address. */
struct description {
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;  /* 0 if there is none */
    bool is_fixed; /* given for the whole function, so unreliable in its prologue and epilogue */
};

struct parameter {
    const char *name;
    struct value_type type;
    bool is_constant;
    union value constant;
    struct description location;
    struct description entry_location; /* none for an inlined call */
};

struct site_function {
    struct parameter *parameters; /* array */
    bool is_in_prologue;
};

struct site {
    struct site_function *functions; /* array: inlined calls, innermost first, then the function */
    struct description frame_base;
    struct file_address entry;
    bool is_entered_once; /* no chain of tail calls leads from the function back to it */
    Dwarf_Die call;       /* the call that ends at the next byte; `addr` is NULL if there is none */
};

struct sites;

/* The modules that it is asked about must outlive it. */
struct sites *sites_create(const struct debug_search *search);
void sites_destroy(struct sites *sites);
DECLARE_OWNED(sites);

/* Before the sandbox: opens the debug files of a module that will be asked about. Gives its
 * separate one, which is borrowed, or -1. */
int sites_open(struct sites *sites, struct module *module);

/* Never NULL; it has no functions where there is no DWARF. Borrowed until sites_destroy(). */
const struct site *sites_find(struct sites *sites, struct module *module,
                              struct file_address address);

/* `attribute` may be NULL. */
struct description description_at(Dwarf_Attribute *attribute, struct file_address address);
