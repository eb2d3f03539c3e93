#include "server/connections.h"

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/text.h"
#include "server/timer.h"

enum {
    MOST_CONNECTIONS = 256,
    OTHER_DESCRIPTORS = 24,       /* for the event loop and the workers */
    MOST_HEADER_BYTES = 16 << 10, /* the URI included */
    MOST_UNSENT_BYTES = 256 << 20,
    SMALL_REPLY_BYTES = 64 << 10,
};

#define REQUEST_TIME (10 * SECOND)
#define REPLY_TIME (120 * SECOND)
#define ACCEPT_PAUSE (100 * MILLISECOND)

struct connection {
    struct connections *all;
    struct bufferevent *socket;
    struct evhttp_connection *http; /* NULL until it is adopted */
    struct event *timer;
};

struct connections {
    struct evhttp *http;
    struct evconnlistener *listener;
    struct connection **open; /* array */
    size_t most;
    void (*handle)(struct evhttp_request *, void *);
    void *context;
};

static void on_close(struct evhttp_connection *http, void *context)
{
    (void)http;
    struct connection *connection = context;
    struct connections *all = connection->all;
    for (size_t i = 0; i < arrlenu(all->open); i++)
        if (all->open[i] == connection)
            arrdelswap(all->open, i);
    event_free(connection->timer);
    free(connection);
    if (all->listener && arrlenu(all->open) < all->most)
        evconnlistener_enable(all->listener);
}

/* Finds the evhttp_connection of a socket. libevent 2.1 has no callback for new connections, but it
 * makes the connection the argument of the bufferevent's callbacks. */
static void adopt(struct connection *connection)
{
    void *http;
    bufferevent_getcb(connection->socket, NULL, NULL, NULL, &http);
    connection->http = ALLOCATED(http);
    evhttp_connection_set_closecb(connection->http, on_close, connection);
}

static void on_timer(int fd, short what, void *context)
{
    (void)fd, (void)what;
    struct connection *connection = context;
    if (connection->http) {
        evhttp_connection_free(connection->http);
        return;
    }
    adopt(connection);
    timer_set(connection->timer, REQUEST_TIME);
}

/* Clients past the limit wait in the kernel's queue. */
static struct bufferevent *on_accept(struct event_base *base, void *context)
{
    struct connections *all = context;
    struct connection *connection = NEW(struct connection);
    connection->all = all;
    connection->socket = ALLOCATED(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
    connection->timer = ALLOCATED(evtimer_new(base, on_timer, connection));
    event_active(connection->timer, EV_TIMEOUT, 0); /* runs before the socket is first polled */
    arrput(all->open, connection);
    if (arrlenu(all->open) >= all->most)
        evconnlistener_disable(all->listener);
    return connection->socket;
}

static void on_pause_over(int fd, short what, void *listener)
{
    (void)fd, (void)what;
    evconnlistener_enable(listener);
}

/* Out of descriptors, the listener stays readable, and trying again at once would spin. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    (void)context;
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_pause_over, listener,
                    &(struct timeval){.tv_usec = ACCEPT_PAUSE / MICROSECOND});
}

static struct event *timer_of(const struct connections *all, struct evhttp_request *request)
{
    array_each(connection, all->open)
        if ((*connection)->http == evhttp_request_get_connection(request))
            return (*connection)->timer;
    return NULL;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct connections *all = context;
    struct event *timer = timer_of(all, request);
    if (timer)
        evtimer_del(timer);
    all->handle(request, all->context);
}

static size_t most_connections(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur > OTHER_DESCRIPTORS
               ? MIN(files.rlim_cur - OTHER_DESCRIPTORS, MOST_CONNECTIONS)
               : 1;
}

struct connections *connections_create(struct event_base *base, int listener,
                                       void (*handle)(struct evhttp_request *, void *),
                                       void *context)
{
    struct connections *all = NEW(struct connections);
    *all = (struct connections){
        .http = ALLOCATED(evhttp_new(base)),
        .listener =
            ALLOCATED(evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE, 0, listener)),
        .most = most_connections(),
        .handle = handle,
        .context = context,
    };
    evhttp_set_max_headers_size(all->http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(all->http, MOST_HEADER_BYTES);
    evhttp_set_allowed_methods(all->http, UINT16_MAX); /* we refuse bad methods ourselves */
    evhttp_set_bevcb(all->http, on_accept, all);
    evhttp_set_gencb(all->http, on_request, all);
    evconnlistener_set_error_cb(all->listener, on_accept_error);
    if (!evhttp_bind_listener(all->http, all->listener))
        memory_exhausted();
    return all;
}

void connections_destroy(struct connections *connections)
{
    array_each(connection, connections->open)
        adopt(*connection);
    connections->listener = NULL;
    evhttp_free(connections->http);
    arrfree(connections->open);
    free(connections);
}

PRINTF_LIKE(3)
static void add_header(struct evhttp_request *request, const char *name, const char *format, ...)
{
    SCOPED(pointer_free) char *value = MEMORY_FORMAT_REST(format);
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

/* evhttp keeps some connections open whatever the reply says, such as one that sent CONNECT. */
static void on_sent(struct evhttp_request *request, void *timer)
{
    (void)request;
    timer_set(timer, 0);
}

static void send_reply(struct connections *all, struct evhttp_request *request, enum status status,
                       const struct content *content, struct evbuffer *body)
{
    add_header(request, "Content-Type", "%s", content->type);
    add_header(request, "Content-Length", "%zu", evbuffer_get_length(body));
    if (content->file_name)
        add_header(request, "Content-Disposition", "attachment; filename=\"%s\"",
                   content->file_name);
    add_header(
        request, "Content-Security-Policy",
        "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'; %s",
        content->policy ? content->policy : "script-src 'none'");
    add_header(request, "X-Content-Type-Options", "nosniff");
    add_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    add_header(request, "Cache-Control", "no-store");
    add_header(request, "Connection", "close");

    struct event *timer = timer_of(all, request);
    if (timer) {
        timer_set(timer, REPLY_TIME);
        evhttp_request_set_on_complete_cb(request, on_sent, timer);
    }
    bool is_head = evhttp_request_get_command(request) == EVHTTP_REQ_HEAD;
    evhttp_send_reply(request, (int)status, NULL, is_head ? NULL : body);
}

bool connections_reply(struct connections *connections, struct evhttp_request *request,
                       const struct content *content, struct evbuffer *body)
{
    size_t size = evbuffer_get_length(body), unsent = size;
    array_each(connection, connections->open)
        unsent += evbuffer_get_length(bufferevent_get_output((*connection)->socket));
    if (size > SMALL_REPLY_BYTES && unsent > MOST_UNSENT_BYTES) {
        connections_refuse(connections, request, STATUS_BUSY,
                           "too much is waiting to be read by other clients; try again shortly");
        return false;
    }
    send_reply(connections, request, STATUS_OK, content, body);
    return true;
}

void connections_refuse(struct connections *connections, struct evhttp_request *request,
                        enum status status, const char *format, ...)
{
    static const struct content text = {.type = "text/plain; charset=utf-8"};
    SCOPED(pointer_free) char *message = MEMORY_FORMAT_REST(format);
    SCOPED(pointer_free) char *clean = text_clean(message);
    struct evbuffer *body = ALLOCATED(evbuffer_new());
    evbuffer_add_printf(body, "%s\n", clean);
    add_header(request, "X-Go-Pprof", "1"); /* pprof then shows the text, not just the status */
    send_reply(connections, request, status, &text, body);
    evbuffer_free(body);
}
