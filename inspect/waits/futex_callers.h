/* Tells what a futex wait is for from the library function that makes it, and the call's arguments.
 * It knows glibc, musl, Rust's standard library, and the C++ runtimes of GCC and LLVM. A wait is a
 * lock only if it is certain that none but a holder can end it. */
#pragma once

#include "arch/system_call.h"
#include "profile/dump.h"

/* Bits, so that they make sets. */
enum c_library {
    NO_C_LIBRARY = 1,
    GLIBC_SHARED = 2,
    GLIBC_LINKED_IN = 4,
    MUSL_SHARED = 8,
    MUSL_LINKED_IN = 16,
};

struct futex_site {
    const struct dump_frame *frames; /* array, leaf first */
    const struct system_call *call;
    enum c_library library; /* in the module that made the call */
    bool is_on_own_frame;   /* the futex is a local variable of that module's */
};

enum futex_role {
    FUTEX_NO_LOCK,
    FUTEX_IS_LOCK,    /* or a join */
    FUTEX_IS_ONCE,    /* a lock that is held while something is initialised */
    FUTEX_IS_REFUSED, /* a lock of which the kernel has said that it can never be had */
};

struct futex_use {
    enum wait_kind kind; /* WAIT_FUTEX if it has no other */
    enum futex_role role;
    uint64_t address; /* of the object; 0 if the futex is no part of it */

    /* Which of glibc's objects to look for in memory, which may say more: WAIT_NONE for any, and
     * WAIT_UNKNOWN if this is no wait of glibc's. */
    enum wait_kind glibc_object;
    bool has_names; /* the library's exported functions would have been named */
};

struct futex_use futex_callers_find_use(const struct futex_site *site);
