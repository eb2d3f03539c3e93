/* `make test-vm` runs tests in guests that may be tens of times slower than a real machine. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

static inline bool is_emulated(void)
{
    return getenv("STACKTAP_EMULATED");
}

static inline long real_or_emulated(long real, long emulated)
{
    return is_emulated() ? emulated : real;
}
