/* Remembers which windows each scraper has been sent. Windows also close between two scrapes, so a
 * scraper that returns promptly gets those too, and none twice. A zeroed table is empty. */
#pragma once

#include "server/handlers/handlers.h"

enum { MOST_SCRAPE_CURSORS = 256 };

struct scrape_cursors {
    struct cursor_slot {
        struct memo cursor; /* first, so that it can be cast to the slot */
        char *scraper;      /* NULL if unused */
        bool is_taken;
        int64_t released; /* when */
    } slots[MOST_SCRAPE_CURSORS];
};

/* The cursor that `scraper` released lately, or else a new one. NULL if all are in use. */
struct memo *scrape_cursors_take(struct scrape_cursors *cursors, const char *scraper, int64_t now);

void scrape_cursor_release(struct memo *cursor, int64_t now);

void scrape_cursors_clear(struct scrape_cursors *cursors);
