#include "server/routes.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/array.h"
#include "base/embed.h"
#include "server/timer.h"

/* How long to wait for a closed window's file to appear. Grafana Alloy times a scrape out one
 * second after its duration. */
#define WRITING_TIME (500 * MILLISECOND)

#define PAGE_POLICY \
    "script-src 'self'; style-src 'self'; connect-src 'self'; frame-src 'self'; img-src data:"
/* A flame graph is one file, with its viewer inside. */
#define GRAPH_POLICY "script-src 'unsafe-inline'; style-src 'unsafe-inline'"
#define UTF8 "; charset=utf-8"
#define TEXT_TYPE "text/plain" UTF8
#define METRICS_TYPE "text/plain; version=0.0.4" UTF8
#define JSON_TYPE "application/json"
#define PPROF_TYPE "application/octet-stream"

#define PART(name) EMBED_FILE("server/page/" name)

EMBED(assets_page, PART("index.html"));
EMBED(assets_page_style, PART("page.css"));
/* They become one script, which runs in this order. */
EMBED(assets_page_script,
      PART("time.js") PART("typed-time.js") PART("elements.js") PART("address.js")
          PART("requests.js") PART("lanes.js") PART("incidents.js") PART("notices.js")
              PART("table.js") PART("graph.js") PART("fit.js") PART("show.js") PART("moves.js")
                  PART("cursor.js") PART("controls.js"));

static const struct route {
    const char *path;
    struct content content;
    const char *text; /* if it is always the same */
    enum status (*handle)(struct response *response);
    enum job_queue queue;
} routes[] = {
    {"/", {"text/html" UTF8, PAGE_POLICY, NULL}, .text = assets_page},
    {"/page.css", {.type = "text/css" UTF8}, .text = assets_page_style},
    {"/page.js", {.type = "text/javascript" UTF8}, .text = assets_page_script},
    {"/api/timeline", {.type = JSON_TYPE}, NULL, handle_timeline, QUEUE_QUICK},
    {"/incident", {.type = TEXT_TYPE}, NULL, handle_incident, QUEUE_QUICK},
    {"/flamegraph.svg",
     {"image/svg+xml", GRAPH_POLICY, NULL},
     NULL,
     handle_flamegraph,
     QUEUE_HEAVY},
    {"/diff.svg", {"image/svg+xml", GRAPH_POLICY, NULL}, NULL, handle_diff_picture, QUEUE_HEAVY},
    {"/diff", {.type = TEXT_TYPE}, NULL, handle_diff_table, QUEUE_HEAVY},
    {"/profile.pb.gz", {PPROF_TYPE, NULL, "profile.pb.gz"}, NULL, handle_profile, QUEUE_HEAVY},
    {"/debug/pprof/profile", {PPROF_TYPE, NULL, "profile"}, NULL, handle_scrape, QUEUE_SCRAPE},
    {"/metrics", {.type = METRICS_TYPE}, NULL, handle_metrics, QUEUE_METRICS},
};

static const struct route *find_route(const char *path)
{
    for (size_t i = 0; path && i < COUNT_OF(routes); i++)
        if (strcmp(path, routes[i].path) == 0)
            return &routes[i];
    return NULL;
}

static bool is_address(const char *host)
{
    struct in6_addr address;
    size_t length = strlen(host);
    if (length < 2 || host[0] != '[' || host[length - 1] != ']')
        return inet_pton(AF_INET, host, &address) == 1;
    SCOPED(pointer_free) char *inner = memory_format("%.*s", (int)length - 2, host + 1);
    return inet_pton(AF_INET6, inner, &address) == 1;
}

/* Checks the Host header against DNS rebinding: a hostile page can point its own name at our
 * address, and the browser then lets it read us. That needs a name, so a numeric address is always
 * accepted. */
static bool is_our_host(const struct router *router, const char *host)
{
    array_each(name, router->hosts)
        if (strcasecmp(host, *name) == 0)
            return true;
    return strcasecmp(host, "localhost") == 0 || is_address(host);
}

static const char *header_of(struct evhttp_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}

static bool has_header(struct evhttp_request *request, const char *name, const char *value)
{
    const char *found = header_of(request, name);
    return found && strcmp(found, value) == 0;
}

/* Another site's page could not read the response, but could keep us busy. Links are allowed. */
static bool is_from_foreign_page(struct evhttp_request *request)
{
    return has_header(request, "Sec-Fetch-Site", "cross-site") &&
           !has_header(request, "Sec-Fetch-Dest", "document");
}

/* A scraper is identified by its address, its User-Agent and its request. */
static struct memo *take_cursor(struct router *router, struct evhttp_request *request, int64_t now)
{
    char *address;
    uint16_t port;
    evhttp_connection_get_peer(evhttp_request_get_connection(request), &address, &port);
    const char *agent = header_of(request, "User-Agent");
    SCOPED(pointer_free)
    char *scraper = memory_format("%s %d %s %s", address, evhttp_request_get_command(request),
                                  evhttp_request_get_uri(request), agent ? agent : "");
    return scrape_cursors_take(&router->cursors, scraper, now);
}

static void send_text(struct router *router, struct evhttp_request *request,
                      const struct route *route)
{
    struct evbuffer *body = ALLOCATED(evbuffer_new());
    evbuffer_add_reference(body, route->text, strlen(route->text), NULL, NULL);
    connections_reply(router->jobs.connections, request, &route->content, body);
    evbuffer_free(body);
}

static const struct content *content_of(const struct route *route, const struct query *query)
{
    static const struct content json = {.type = JSON_TYPE}, nameless = {.type = PPROF_TYPE};
    if (query->wants_json && strcmp(route->content.type, TEXT_TYPE) == 0)
        return &json;
    /* A file name of ours would overrule the link's. */
    return route->content.file_name && !query->is_attachment ? &nameless : &route->content;
}

static void queue_job(struct router *router, struct evhttp_request *request,
                      const struct route *route)
{
    bool is_scrape = route->queue == QUEUE_SCRAPE;
    struct error error;
    struct query *query = query_create(router->directory,
                                       evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)),
                                       is_scrape ? VIEW_CPU : VIEW_WALL, &error);
    if (!query) {
        connections_refuse(router->jobs.connections, request, STATUS_BAD_REQUEST, "%s",
                           error.message);
        return;
    }
    query->warner = router->warner;
    struct job_spec spec = {
        .request = request,
        .content = content_of(route, query),
        .queue = route->queue,
        .delay = is_scrape ? query->seconds * SECOND + WRITING_TIME : 0,
        .work = {route->handle, query, NULL},
    };
    if (is_scrape)
        spec.work.memo = take_cursor(router, request, query->now);
    else if (route->queue == QUEUE_METRICS)
        spec.work.memo = &router->metrics;
    jobs_add(&router->jobs, &spec);
}

/* The challenge makes a browser ask its user. */
static void ask_for_token(struct connections *connections, struct evhttp_request *request)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate",
                      "Basic realm=\"stacktap\", charset=\"UTF-8\"");
    connections_refuse(connections, request, STATUS_UNAUTHORIZED,
                       "%s; send the one in the server's --token-file as a bearer token, or as the "
                       "password of any user",
                       header_of(request, "Authorization") ? "the token is wrong"
                                                           : "this server needs a token");
}

void routes_handle(struct evhttp_request *request, void *context)
{
    struct router *router = context;
    struct connections *connections = router->jobs.connections;
    const char *host = evhttp_request_get_host(request);
    const struct route *route =
        find_route(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)));
    if (!host) {
        connections_refuse(connections, request, STATUS_BAD_REQUEST, "send a Host header");
    } else if (!is_our_host(router, host)) {
        connections_refuse(connections, request, STATUS_FORBIDDEN,
                           "this server does not answer to the name '%s'; use its address, or "
                           "start it with --host NAME",
                           host);
    } else if (is_from_foreign_page(request)) {
        connections_refuse(connections, request, STATUS_FORBIDDEN,
                           "other sites may link to this server, but not load from it");
    } else if (!token_admits(&router->token, header_of(request, "Authorization"))) {
        ask_for_token(connections, request);
    } else if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        connections_refuse(connections, request, STATUS_BAD_METHOD, "only GET and HEAD are served");
    } else if (!route) {
        connections_refuse(connections, request, STATUS_NOT_FOUND,
                           "nothing is here; the page is at /, and scrapers want "
                           "/debug/pprof/profile or /metrics");
    } else if (route->text) {
        send_text(router, request, route);
    } else {
        queue_job(router, request, route);
    }
}
