/* Where the user is among the tables, and what each key does. It draws nothing. */
#pragma once

#include "report/top/table.h"

struct navigation {
    const struct history *history;
    struct table_query query;
    struct table table;
    size_t cursor;
    bool follows_row; /* once moved, the cursor stays with its row as the order changes */
    bool is_paused;
    bool wants_to_leave; /* the user has gone back from the first table */
};

/* Builds the table anew from the history. */
void navigation_refresh(struct navigation *navigation);

/* `key` is as from getch(); `page` is how many rows fit. */
void navigation_press(struct navigation *navigation, int key, size_t page);

/* What the table lists, such as "Callers of read < load". The caller frees it. */
char *navigation_title(const struct navigation *navigation);

void navigation_clear(struct navigation *navigation);
