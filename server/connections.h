/* The HTTP server's sockets, with the limits that evhttp lacks: on their number, on the whole time
 * that a request or a reply may take, and on the bytes that wait for slow readers. A connection
 * serves one request. */
#pragma once

#include <event2/buffer.h>
#include <event2/http.h>

#include "server/handlers/handlers.h"

struct connections;

/* Takes `listener`. `handle` must ensure one reply to each request before the connections are
 * destroyed; until that reply, the request stays valid. */
struct connections *connections_create(struct event_base *base, int listener,
                                       void (*handle)(struct evhttp_request *, void *),
                                       void *context);
void connections_destroy(struct connections *connections);

struct content {
    const char *type;
    const char *policy;    /* what it may load and run, in CSP's words; NULL for nothing */
    const char *file_name; /* makes it a download; may be NULL */
};

/* Drains `body`. False if it had to refuse instead. */
bool connections_reply(struct connections *connections, struct evhttp_request *request,
                       const struct content *content, struct evbuffer *body);

/* Replies with a sentence in plain text. */
PRINTF_LIKE(4)
void connections_refuse(struct connections *connections, struct evhttp_request *request,
                        enum status status, const char *format, ...);
