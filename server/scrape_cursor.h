/* Where each scraper stopped. Windows close, and their files appear, also between two scrapes: a
 * scraper that comes straight back gets those too, and none twice. A zeroed table is empty. */
#pragma once

#include "server/handlers/handlers.h"

enum { MOST_SCRAPE_CURSORS = 256 };

struct scrape_cursors {
    struct cursor_slot {
        struct scrape_cursor cursor; /* first, so that it leads to the slot */
        char *scraper;               /* NULL if unused */
        bool is_taken;
        int64_t returned; /* when */
    } slots[MOST_SCRAPE_CURSORS];
};

/* The bookmark that `scraper` has just left, or else a new one. NULL if all are taken. */
struct scrape_cursor *scrape_cursors_take(struct scrape_cursors *cursors, const char *scraper,
                                          int64_t now);

/* Takes `paths`, which is NULL if the scraper got no answer. */
void scrape_cursor_release(struct scrape_cursor *cursor, char *paths, int64_t now);

void scrape_cursors_clear(struct scrape_cursors *cursors);
