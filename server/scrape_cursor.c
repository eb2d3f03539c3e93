#include "server/scrape_cursor.h"

#include <string.h>

#include "base/duration.h"
#include "base/memory.h"

/* Alloy pauses for a second between scrapes. One who stays away much longer means to. */
#define LONGEST_PAUSE (5 * SECOND)

static void slot_clear(struct cursor_slot *slot)
{
    free(slot->scraper);
    free(slot->cursor.paths);
    *slot = (struct cursor_slot){0};
}

/* Also if the clock was set back, since the bookmark would then hide new windows. */
static bool has_lapsed(const struct cursor_slot *slot, int64_t now)
{
    return now - slot->returned > LONGEST_PAUSE || now < slot->returned ||
           now < slot->cursor.origin;
}

struct scrape_cursor *scrape_cursors_take(struct scrape_cursors *cursors, const char *scraper,
                                          int64_t now)
{
    struct cursor_slot *own = NULL, *oldest = NULL;
    for (size_t i = 0; i < MOST_SCRAPE_CURSORS; i++) {
        struct cursor_slot *slot = &cursors->slots[i];
        if (slot->is_taken)
            continue;
        if (has_lapsed(slot, now))
            slot_clear(slot);
        if (slot->scraper && strcmp(slot->scraper, scraper) == 0 &&
            (!own || slot->returned < own->returned))
            own = slot;
        if (!oldest || slot->returned < oldest->returned)
            oldest = slot;
    }
    if (!oldest)
        return NULL;
    if (!own) {
        own = oldest;
        slot_clear(own);
        own->scraper = memory_copy_text(scraper);
        own->cursor.origin = now;
    }
    own->is_taken = true;
    return &own->cursor;
}

void scrape_cursor_release(struct scrape_cursor *cursor, char *paths, int64_t now)
{
    struct cursor_slot *slot = (struct cursor_slot *)cursor;
    if (paths) {
        free(cursor->paths);
        cursor->paths = paths;
    }
    slot->is_taken = false;
    slot->returned = now;
}

void scrape_cursors_clear(struct scrape_cursors *cursors)
{
    for (size_t i = 0; i < MOST_SCRAPE_CURSORS; i++)
        slot_clear(&cursors->slots[i]);
}
