/* The terminal, through ncurses. Signals are the caller's: it keeps them blocked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SCREEN_HEADING_LINES = 4, SCREEN_ESCAPE = 27, SCREEN_DELETE = 127 };

/* What to draw: a heading, and a list of rows under it. Texts are clean, and may be NULL. */
struct page {
    const char *heading[SCREEN_HEADING_LINES]; /* up to the first NULL; the first is bold */
    const char *columns, *help;
    const char *if_empty;
    size_t rows, cursor;
    bool scrolls;                              /* `cursor` is the first row, and none is marked */
    char *(*row)(void *context, size_t index); /* gives a text that the screen frees */
    void *context;
};

struct screen;

/* NULL unless we are in the foreground of a terminal that can show one. */
struct screen *screen_create(void);

/* Restores the terminal. */
void screen_destroy(struct screen *screen);

/* Restores it until the next drawing. */
void screen_leave(void);

/* False in the background, where we must neither draw nor read keys. */
bool screen_is_ours(void);

/* Fits the terminal's present size. `message` may be NULL. */
void screen_draw(struct screen *screen, const struct page *page, const char *message);

/* The next key that is waiting, as from getch(); or 0. */
int screen_next_key(void);

/* How many rows fitted at the last drawing. */
size_t screen_page_rows(const struct screen *screen);

/* Moves `*cursor` among `rows` if the key is one for that, and says whether it was. */
bool screen_move_cursor(int key, size_t *cursor, size_t rows, size_t page_rows);

bool screen_key_enters(int key);
bool screen_key_goes_back(int key);
