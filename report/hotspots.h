/* The few lines that sum up a profile: where threads run, and apart from that where they wait. */
#pragma once

#include "profile/view.h"

struct hotspot {
    const char *name;   /* borrowed from the view */
    const char *caller; /* for a wait: the code that asked for it, or NULL */
    double weight;
};

struct hotspots {
    struct hotspot *spots; /* array, heaviest first; the caller frees it */
    double total;
};

/* Running time by the function that was on top. Waiting time by the library function that was
 * called to wait, such as pthread_cond_wait, and its caller: the frames above are all alike. */
struct hotspots hotspots_find(const struct view *view, enum thread_state state);
