/* What a request asks for: the parameters after its "?", checked. */
#pragma once

#include <event2/keyvalq_struct.h>

#include "profile/view.h"
#include "store/listing.h"

struct query {
    const char *directory;          /* the store: the command line's, never the request's */
    const struct warner *warner;    /* hears of windows that cannot be read */
    int64_t now;                    /* nanoseconds since 1970, as are the next three */
    int64_t since, until;           /* 0 if open */
    int64_t time;                   /* of an incident */
    struct store_range compared[2]; /* before and after; of no target */
    bool has_comparison;
    const char *process, *kind;
    struct view_options view;
    int points, width, seconds;
    bool wants_json, has_switches, is_attachment;
    struct evkeyvalq parameters; /* holds the texts */
};

/* `text` may be NULL. An empty value counts as none, and an unknown parameter is passed over. */
struct query *query_create(const char *directory, const char *text, enum view_mode usual_mode,
                           struct error *error);
void query_destroy(struct query *query);
DECLARE_OWNED(query);
