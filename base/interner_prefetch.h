/* Looking an item up in a large interner waits for memory three times over. Done for many items
 * side by side, those waits overlap. */
#pragma once

#include "base/interner.h"

enum { INTERNER_BATCH = 64 };

/* Brings into the cache what interner_add() will read for these items, at most INTERNER_BATCH. */
void interner_prefetch(const struct interner *interner, const struct interned *items, size_t count);
