/* Where the user is among the tables, and what each key does. It draws nothing. */
#pragma once

#include "report/top/table.h"

struct browser {
    const struct history *history;
    struct table_query query;
    struct table table;
    size_t cursor;
    bool follows_row; /* once moved, the cursor stays with its row as the order changes */
    bool is_paused, wants_to_quit;
};

/* Builds the table anew from the history. */
void browser_refresh(struct browser *browser);

/* `key` is as from getch(); `page` is how many rows fit. */
void browser_press(struct browser *browser, int key, size_t page);

/* What the table lists, such as "Callers of read < load". The caller frees it. */
char *browser_place(const struct browser *browser);

void browser_clear(struct browser *browser);
