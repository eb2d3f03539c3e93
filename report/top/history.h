/* The last few windows of samples. Each is filtered, and gets its view, once on arrival. */
#pragma once

#include "profile/view.h"

struct window {
    struct profile *profile;
    struct view *view;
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
