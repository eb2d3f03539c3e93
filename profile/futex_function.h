/* Tells what a profile's time in a futex wait counts as, from the names of the functions that make
 * it. A likely answer will do here; a dump needs the certain one of inspect/waits/futex_callers.h.
 */
#pragma once

#include "profile/profile.h"

/* By the innermost function of a named stack that tells; else WAIT_FUTEX. */
enum wait_kind futex_function_classify_stack(const struct profile *profile, uint32_t stack);
