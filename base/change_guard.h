/* Tells a signal handler on the same thread that some data is being changed. */
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include "base/scope.h"

/* Sets the flag to the end of the scope. */
#define CHANGING(flag)       \
    SCOPED(change_guard_end) \
    __attribute__((unused)) volatile sig_atomic_t *changing = change_guard_begin(flag)

static inline volatile sig_atomic_t *change_guard_begin(volatile sig_atomic_t *flag)
{
    *flag = 1;
    atomic_signal_fence(memory_order_seq_cst);
    return flag;
}

static inline void change_guard_end(volatile sig_atomic_t *const *flag)
{
    atomic_signal_fence(memory_order_seq_cst);
    **flag = 0;
}
