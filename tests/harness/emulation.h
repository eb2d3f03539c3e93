/* `make test-vm` runs tests in guests that may be tens of times slower than a real machine. */
#pragma once

#include <stdlib.h>

static inline long real_or_emulated(long real, long emulated)
{
    return getenv("STACKTAP_EMULATED") ? emulated : real;
}
