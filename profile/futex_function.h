/* Tells what a futex wait is for from the names of the functions that make it. */
#pragma once

#include "profile/profile.h"

struct futex_function {
    const char *name;

    /* What time spent in it counts as, in a profile. WAIT_FUTEX if the name doesn't tell. */
    enum wait_kind kind;

    /* Which of glibc's objects a dump should look for at the futex: WAIT_FUTEX for none, and
     * WAIT_NONE if the function serves several. WAIT_UNKNOWN if the function is not glibc's. */
    enum wait_kind glibc_object;
};

/* Matches the start of `name`. Never NULL: an unknown name gives WAIT_FUTEX and WAIT_UNKNOWN. */
const struct futex_function *futex_function_find(const char *name);

/* The `kind` of the innermost function of a named stack that has one, or WAIT_FUTEX. */
enum wait_kind futex_function_classify_stack(const struct profile *profile, uint32_t stack);
