/* The layouts and habits of glibc and of languages' runtimes that differ by architecture.
 *
 * In Go code REGISTER_GO_G holds the current g, and while Go calls the vDSO, REGISTER_GO_KEPT_SP
 * holds the sp from before. GO_FIRST_ARGUMENT_AT counts from the CFA. */
#pragma once

#include "arch/registers.h"

/* The word at offset `at` of a structure points to its offset `to`. */
struct self_pointer {
    uint16_t at, to;
};

/* What asmcgocall keeps above sp on the system stack. It leaves no g if it was called there. */
struct go_call_into_c {
    uint16_t g_at, used_stack_at;
};

#if defined(__x86_64__)
#include "arch/x86_64/runtimes.h"
#else
#include "arch/aarch64/runtimes.h"
#endif
