/* Where each scraper stopped. Windows close, and their files appear, also between two scrapes: a
 * scraper that comes straight back gets those too, and none twice. A zeroed table is empty. */
#pragma once

#include "server/answers.h"

enum { MOST_BOOKMARKS = 256 };

struct bookmarks {
    struct bookmark_slot {
        struct bookmark bookmark; /* first, so that it leads to the slot */
        char *scraper;            /* NULL if unused */
        bool is_taken;
        int64_t returned; /* when */
    } slots[MOST_BOOKMARKS];
};

/* The bookmark that `scraper` has just left, or else a new one. NULL if all are taken. */
struct bookmark *bookmarks_take(struct bookmarks *bookmarks, const char *scraper, int64_t now);

/* Takes `paths`, which is NULL if the scraper got no answer. */
void bookmark_return(struct bookmark *bookmark, char *paths, int64_t now);

void bookmarks_clear(struct bookmarks *bookmarks);
