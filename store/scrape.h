/* Reads windows in the form that pprof_write_scrape() takes: few labels, and targets side by side.
 */
#pragma once

#include "profile/view.h"
#include "store/entry.h"

/* `windows` and `targets` are arrays, and `pid` is as for windows_read(). Each sample's `pid` label
 * becomes its target's place in `targets`, from 1. Of `view`, only `mode` and `threads` count. With
 * no windows the result has no period. */
struct profile *scrape_read(const char *directory, const struct store_entry *windows,
                            const char *const *targets, int32_t pid,
                            const struct view_options *view, const struct warner *warner);
