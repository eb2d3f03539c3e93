/* Decides what a request gets: a refusal, one of the page's files, or a job. */
#pragma once

#include "server/jobs.h"
#include "server/scrape_cursor.h"
#include "server/token.h"

struct router {
    const char *directory;
    const struct warner *warner;
    const char **hosts; /* array: the names that it answers to, besides localhost */
    struct token token;
    struct jobs jobs;
    struct scrape_cursors cursors;
    struct memo metrics;
};

/* `context` is the site. */
void routes_handle(struct evhttp_request *request, void *context);
