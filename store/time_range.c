#include "store/time_range.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"

void time_range_add_window(struct time_range *range, const struct store_entry *window)
{
    range->start = range->windows++ ? MIN(range->start, window->time) : window->time;
    range->end = MAX(range->end, window->time + window->span);
}

void time_range_add(struct time_range *range, const struct store_entry *entries, const char *target)
{
    array_each(entry, entries)
        if (entry->kind == ENTRY_WINDOW && (!target || strcmp(entry->target, target) == 0))
            time_range_add_window(range, entry);
}

static int64_t overlap(const struct store_entry *entry, const struct store_range *range)
{
    return MIN(entry->time + entry->span, range->until ? range->until : INT64_MAX) -
           MAX(entry->time, range->since);
}

bool time_range_prefers_other(const struct store_range *other_range, const struct store_range *own,
                              const struct store_entry *window)
{
    int64_t lead = overlap(window, other_range) - overlap(window, own);
    return lead > 0 || (lead == 0 && other_range->since < own->since);
}
