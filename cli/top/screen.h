/* The terminal, through ncurses. Signals are the caller's: it keeps them blocked. */
#pragma once

#include "cli/top/navigation.h"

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
void screen_draw(struct screen *screen, const struct navigation *navigation, const char *title,
                 const char *message);

/* Hands `navigation` the keys that are waiting. */
void screen_read_keys(const struct screen *screen, struct navigation *navigation);
