/* One step of a walk: applies a rule to the walker's registers, which become the caller's. */
#pragma once

#include "unwind/walker_state.h"

/* What a step gives when it has found the caller. */
#define STEPPED WALK_NOT_RECORDED

enum walk_end rule_step_compact(struct walker *walker, const struct unwind_rule *rule);
enum walk_end rule_step_row(struct walker *walker, const struct cfi_row *row,
                            struct load_bias bias);

static inline bool walker_read_word(struct walker *walker, uint64_t address, uint64_t *word)
{
    if (snapshot_read(walker->snapshot, address, word, sizeof *word))
        return true;
    walker->missing_address = address;
    return false;
}
