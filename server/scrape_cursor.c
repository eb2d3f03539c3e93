#include "server/scrape_cursor.h"

#include <string.h>

#include "base/duration.h"
#include "base/memory.h"

/* Alloy pauses for a second between scrapes. One who stays away much longer means to. */
#define LONGEST_PAUSE (5 * SECOND)

static void slot_clear(struct bookmark_slot *slot)
{
    free(slot->scraper);
    free(slot->bookmark.paths);
    *slot = (struct bookmark_slot){0};
}

/* Also if the clock was set back, since the bookmark would then hide new windows. */
static bool has_lapsed(const struct bookmark_slot *slot, int64_t now)
{
    return now - slot->returned > LONGEST_PAUSE || now < slot->returned ||
           now < slot->bookmark.origin;
}

struct bookmark *bookmarks_take(struct bookmarks *bookmarks, const char *scraper, int64_t now)
{
    struct bookmark_slot *own = NULL, *oldest = NULL;
    for (size_t i = 0; i < MOST_BOOKMARKS; i++) {
        struct bookmark_slot *slot = &bookmarks->slots[i];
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
        own->bookmark.origin = now;
    }
    own->is_taken = true;
    return &own->bookmark;
}

void bookmark_return(struct bookmark *bookmark, char *paths, int64_t now)
{
    struct bookmark_slot *slot = (struct bookmark_slot *)bookmark;
    if (paths) {
        free(bookmark->paths);
        bookmark->paths = paths;
    }
    slot->is_taken = false;
    slot->returned = now;
}

void bookmarks_clear(struct bookmarks *bookmarks)
{
    for (size_t i = 0; i < MOST_BOOKMARKS; i++)
        slot_clear(&bookmarks->slots[i]);
}
