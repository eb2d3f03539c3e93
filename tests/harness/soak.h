/* `make soak` runs tests with counts and times that are too big for `make test`. */
#pragma once

#include <stdlib.h>

static inline long quick_or_soak(long quick, long soak)
{
    return getenv("STACKTAP_SOAK") ? soak : quick;
}
