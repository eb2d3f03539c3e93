/* The last few windows of samples. Each is filtered, and gets its views, once on arrival. */
#pragma once

#include "profile/view.h"

struct window {
    struct profile *profile;
    struct view *view; /* for every mode but VIEW_BLAME */
    /* Patterns match the holder's frames in that mode, so it has samples of its own. Every other
     * table is borrowed from `profile`. */
    struct profile *lock_waits;
    struct view *blame_view;
};

struct history {
    struct view_options options; /* the mode is left to readers, who switch it */
    int64_t span;
    struct window *windows; /* array, oldest first */
};

/* Takes the profile, and drops the windows that the span no longer needs. */
void history_add(struct history *history, struct profile *profile);

int64_t history_duration(const struct history *history);

/* Drops every window. */
void history_clear(struct history *history);
