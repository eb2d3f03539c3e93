#include "server/scrape_cursor.h"

#include <string.h>

#include "base/duration.h"
#include "base/memory.h"

/* Grafana Alloy pauses for a second between scrapes. After a much longer pause, a scraper is taken
 * not to want the time in between. */
#define LONGEST_PAUSE (5 * SECOND)

static void slot_clear(struct cursor_slot *slot)
{
    free(slot->scraper);
    free(slot->cursor.text);
    *slot = (struct cursor_slot){0};
}

/* A cursor also expires if the clock was set back, since it would then hide new windows. */
static bool has_expired(const struct cursor_slot *slot, int64_t now)
{
    return now - slot->released > LONGEST_PAUSE || now < slot->released ||
           now < slot->cursor.origin;
}

struct memo *scrape_cursors_take(struct scrape_cursors *cursors, const char *scraper, int64_t now)
{
    struct cursor_slot *own = NULL, *oldest = NULL;
    for (size_t i = 0; i < MOST_SCRAPE_CURSORS; i++) {
        struct cursor_slot *slot = &cursors->slots[i];
        if (slot->is_taken)
            continue;
        if (has_expired(slot, now))
            slot_clear(slot);
        if (slot->scraper && strcmp(slot->scraper, scraper) == 0 &&
            (!own || slot->released < own->released))
            own = slot;
        if (!oldest || slot->released < oldest->released)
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

void scrape_cursor_release(struct memo *cursor, int64_t now)
{
    struct cursor_slot *slot = (struct cursor_slot *)cursor;
    slot->is_taken = false;
    slot->released = now;
}

void scrape_cursors_clear(struct scrape_cursors *cursors)
{
    for (size_t i = 0; i < MOST_SCRAPE_CURSORS; i++)
        slot_clear(&cursors->slots[i]);
}
