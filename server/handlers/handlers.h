/* The handlers of requests that read the store. They run in a worker, and know nothing of
 * sockets. */
#pragma once

#include "server/query.h"

enum status {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_FAILED = 500,
    STATUS_BUSY = 503,
};

/* What the server keeps from one worker for the next: the windows that a scraper has had, or the
 * totals of /metrics. */
struct memo {
    int64_t origin; /* when the scraper first asked, or the server started */
    char *text;     /* NULL before the first response */
};

struct response {
    const struct query *query;
    const struct memo *memo; /* NULL if the route keeps none */
    FILE *body;
    FILE *next_memo;    /* its next `text` */
    struct error error; /* is sent in place of the body, unless the status is STATUS_OK */
};

enum status handle_timeline(struct response *response);
enum status handle_flamegraph(struct response *response);
enum status handle_profile(struct response *response);
enum status handle_diff_picture(struct response *response);
enum status handle_diff_table(struct response *response);
enum status handle_incident(struct response *response);
enum status handle_scrape(struct response *response);
enum status handle_metrics(struct response *response);

#define response_refuse(response, status, ...) \
    (error_format(&(response)->error, __VA_ARGS__), status)

/* Lists the entries of the query's process, as listing_read_process() does. */
enum status response_list(struct response *response, int64_t since, int64_t until,
                          struct listing *listing, int32_t *pid);
