/* stacktap serve: a daemon's directory over HTTP, for people and for scrapers. */
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/common/signals.h"
#include "server/address.h"
#include "server/routes.h"
#include "server/timer.h"

#define USUAL_ADDRESS "127.0.0.1:7827"
#define USUAL_TIME_LIMIT (60 * SECOND)

struct server {
    struct address address;
    const char *token_file;
    struct router router;
    struct signals signals;
};

enum { OPTION_LISTEN = 0x100, OPTION_HOST, OPTION_TOKEN_FILE };

static const struct argp_option options[] = {
    {"listen", OPTION_LISTEN, "HOST:PORT", 0,
     "Where to listen (default " USUAL_ADDRESS
     "); port 0 picks a free one, and unix:PATH is a socket for those who may read DIR",
     0},
    {"token-file", OPTION_TOKEN_FILE, "FILE", 0,
     "Answer only requests that have this file's line as their bearer token or password", 0},
    {"host", OPTION_HOST, "NAME", 0,
     "Also answer to this name, besides localhost and addresses. May be repeated", 0},
    {"timeout", FIELD_KEY(server, router.jobs.time_limit), "TIME", 0,
     "Give up on an answer after this long (default 60s)", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct server *server = state->input;
    struct error error;
    switch (key) {
    case ARGP_KEY_INIT:
    case OPTION_LISTEN:
        if (!address_parse(argument ? argument : USUAL_ADDRESS, &server->address, &error))
            argp_error(state, "--listen: %s", error.message);
        return 0;
    case OPTION_TOKEN_FILE:
        if (!*argument)
            argp_error(state, "--token-file takes the name of a file");
        server->token_file = argument;
        return 0;
    case OPTION_HOST:
        if (!*argument || strpbrk(argument, ":/*"))
            argp_error(state, "--host takes one name, with no scheme or port, not '%s'", argument);
        arrput(server->router.hosts, argument);
        return 0;
    case ARGP_KEY_ARG:
        if (server->router.directory)
            argp_error(state, "name one directory, not also '%s'", argument);
        server->router.directory = argument;
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "name the directory that 'stacktap daemon --dir' writes");
        return 0;
    case ARGP_KEY_SUCCESS:
        cli_check_proc(state, true);
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

static bool check_store(const char *directory, struct stat *status, struct error *error)
{
    SCOPED(listing_clear) struct listing listing = {0};
    struct store_range range = {.since = clock_read(CLOCK_REALTIME)};
    if (!listing_read(&listing, directory, &range, error))
        return false;
    listing_warn_of_unreadable(&listing, directory, &cli_warner);
    return stat(directory, status) == 0 || error_set(error, "cannot read %s: %m", directory);
}

static void announce(const struct server *server, const struct stat *store)
{
    SCOPED(pointer_free) char *address = address_show(&server->address);
    SCOPED(pointer_free) char *directory = text_clean(server->router.directory);
    if (server->address.file.path) {
        SCOPED(pointer_free) char *clean = text_clean(address);
        fprintf(stderr, "Serving %s at %s\n", directory, clean);
        return;
    }
    if (!server->address.is_loopback && !server->token_file)
        warner_say(&cli_warner,
                   "there is no authentication: whoever can reach %s can read every stack and "
                   "dump in the store; add --token-file",
                   address);
    fprintf(stderr, "Serving %s at http://%s/\n", directory, address);
    /* This comes second, since scripts take the address from the first line. */
    if (server->address.is_loopback && !server->token_file && !(store->st_mode & S_IROTH))
        warner_say(&cli_warner, "the store is private, but every local user can read it through "
                                "this port; add --token-file, or use --listen unix:PATH");
}

static void on_signal(int fd, short what, void *context)
{
    (void)fd, (void)what;
    struct server *server = context;
    struct error error;
    int number = signals_next(&server->signals, 0);
    if (number == SIGTSTP)
        signals_suspend(NULL, &error);
    else if (number)
        event_base_loopbreak(server->router.jobs.base);
}

static bool serve(struct server *server, struct error *error)
{
    struct router *router = &server->router;
    struct stat store;
    if (!check_store(router->directory, &store, error) ||
        (server->token_file && !token_read(&router->token, server->token_file, &cli_warner, error)))
        return false;
    int listener = address_listen(&server->address, &store, error);
    if (listener < 0)
        return false;
    if (!server->address.file.path)
        arrput(router->hosts, server->address.host);
    server->signals = signals_catch();
    struct event_base *base = router->jobs.base = ALLOCATED(event_base_new());
    struct event *signals =
        ALLOCATED(event_new(base, server->signals.fd, EV_READ | EV_PERSIST, on_signal, server));
    event_add(signals, NULL);
    router->metrics.origin = clock_read(CLOCK_REALTIME);
    router->jobs.connections = connections_create(base, listener, routes_handle, router);
    announce(server, &store);

    bool ended_well = event_base_dispatch(base) == 0;
    socket_file_remove(&server->address.file);
    jobs_clear(&router->jobs);
    connections_destroy(router->jobs.connections);
    scrape_cursors_clear(&router->cursors);
    free(router->metrics.text);
    event_free(signals);
    event_base_free(base);
    signals_release(&server->signals);
    return ended_well || error_set(error, "the event loop failed");
}

int serve_command(int argc, char **argv)
{
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "DIR",
        .doc = "Serves a daemon's directory: a page with a timeline and flame graphs, /metrics for "
               "Prometheus, and Go's "
               "/debug/pprof/profile for scrapers. It only reads DIR, and needs no other right.\v"
               "Examples:\n"
               "  stacktap serve /var/lib/stacktap\n"
               "  stacktap serve /var/lib/stacktap --listen unix:/run/stacktap.sock\n"
               "  stacktap serve /var/lib/stacktap --listen 10.0.0.5:7827 --token-file token\n"
               "  go tool pprof http://" USUAL_ADDRESS "/debug/pprof/profile",
    };
    struct server server = {.router.warner = &cli_warner,
                            .router.jobs.time_limit = USUAL_TIME_LIMIT};
    argp_parse(&parser, argc, argv, 0, NULL, &server);
    struct error error;
    bool served = serve(&server, &error);
    arrfree(server.router.hosts);
    return served ? EXIT_DONE : cli_fail(&error);
}
