/* Who may read a store through the server: --token-file, and --listen unix:PATH. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/duration.h"
#include "tests/harness/go_pprof.h"
#include "tests/harness/require.h"
#include "tests/harness/serving.h"
#include "tests/harness/stores.h"

#define TOKEN "0pen:5esame+/="
#define WITH_TOKEN "stacktap serve store --token-file token"
#define ON_SOCKET "stacktap serve store --listen unix:socket"

static void make_store(void)
{
    OWNED(writer) *writer = store_create("store");
    store_add_window(writer, "web", 7, store_time("2026-03-01 03:12:10"), SECOND, "main;work 5");
}

static void write_token(const char *text)
{
    test_write_file("token", text);
    run_ok("chmod 600 token");
}

static struct reply ask_with(const struct server *server, const char *uri, const char *credentials)
{
    return reply_read(server_send(
        server, test_format("GET %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: %s\r\n\r\n", uri,
                            credentials)));
}

static char *basic(const char *pair)
{
    return test_format("Basic %s", run_ok("printf %%s '%s' | base64 -w0", pair).out);
}

static void assert_fails(const char *command, int status, const char *cause)
{
    struct result result = run("timeout 20 %s", command);
    assert_contains(result.err, cause);
    assert_lacks(result.err, TOKEN);
    ck_assert_int_eq(result.status, status);
}

TEST(every_route_needs_the_token_as_a_bearer_or_a_password)
{
    make_store();
    write_token(TOKEN "\n");
    struct server server = server_start(WITH_TOKEN);
    const char *paths[] = {"/",        "/page.js",        "/api/timeline",       "/incident",
                           "/diff",    "/flamegraph.svg", "/profile.pb.gz",      "/diff.svg",
                           "/metrics", "/nothing",        "/debug/pprof/profile"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        assert_contains(server_get(&server, paths[i], 401).headers, "WWW-Authenticate: Basic ");

    const char *right[] = {"Bearer " TOKEN, "bearer   " TOKEN, basic(":" TOKEN), basic("a:" TOKEN),
                           basic("me:" TOKEN)};
    for (size_t i = 0; i < sizeof right / sizeof *right; i++)
        assert_contains(ask_with(&server, "/api/timeline", right[i]).body, "\"web\"");
    const char *wrong[] = {"",
                           "Bearer",
                           "Bearer 0pen",
                           "Bearer " TOKEN "x",
                           TOKEN,
                           "Basic " TOKEN,
                           "Digest " TOKEN,
                           "Basic ===",
                           basic("me:"),
                           basic(TOKEN),
                           "Bearer 0pen:5esame+/-",
                           test_format("Bearer " TOKEN "%5000d", 1)};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        struct reply reply = ask_with(&server, "/api/timeline", wrong[i]);
        ck_assert_msg(reply.status == 401, "'%.50s' gave %d", wrong[i], reply.status);
        assert_lacks(reply.body, "0pen");
    }
    ck_assert_str_eq(server_stop(&server), "");
}

TEST(go_pprof_presents_the_token_in_its_url)
{
    make_store();
    write_token("5esame");
    struct server server = server_start(WITH_TOKEN);
    char *url = test_format("http://:5esame@127.0.0.1:%d/profile.pb.gz", server.port);
    assert_contains(go_pprof(test_format("-raw %s", url)).out, " work ");
    server_stop(&server);
}

TEST(a_token_file_may_come_from_any_editor_but_must_hold_one_line)
{
    make_store();
    write_token("\xef\xbb\xbf" TOKEN " \r\n\r\n\n");
    struct server server = server_start(WITH_TOKEN);
    ck_assert_int_eq(ask_with(&server, "/", "Bearer " TOKEN).status, 200);
    ck_assert_int_eq(ask_with(&server, "/", "Bearer \xef\xbb\xbf" TOKEN).status, 200);
    server_stop(&server);

    const char *bad[][2] = {{"", "is empty"},
                            {"\xef\xbb\xbf\r\n \n", "is empty"},
                            {TOKEN "\n" TOKEN "\n", "more than one line"},
                            {TOKEN "\x01", "not plain text"},
                            {test_format(TOKEN "%02000d", 1), "over 1024 bytes"}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        write_token(bad[i][0]);
        assert_fails(WITH_TOKEN " --listen 0", 1, bad[i][1]);
    }
    assert_fails("stacktap serve store --listen 0 --token-file none", 1, "none: No such file");
    assert_fails("stacktap serve store --listen 0 --token-file store", 1, "Is a directory");
    assert_fails("stacktap serve store --listen 0 --token-file ''", 2, "name of a file");
}

static char *start_up_lines(const char *command)
{
    struct child server = child_start("%s 2>&1", command);
    char *first = child_read_line(&server);
    const char *second = strstr(first, "Serving ") ? "" : child_read_line(&server);
    kill(server.pid, SIGTERM);
    return test_format("%s\n%s%s", first, second, child_finish(&server).out);
}

TEST(a_private_store_that_is_open_to_all_gets_one_warning)
{
    make_store();
    write_token(TOKEN);
    char *lines = start_up_lines("stacktap serve store --listen 0");
    assert_contains(lines, SERVER_OPEN_WARNING);
    ck_assert_int_eq(count_occurrences(lines, "\n"), 2);
    assert_lacks(start_up_lines(WITH_TOKEN " --listen 0"), "warning");
    assert_lacks(start_up_lines(ON_SOCKET), "warning");
    run_ok("chmod a+rX store token");
    assert_lacks(start_up_lines("stacktap serve store --listen 0"), SERVER_OPEN_WARNING);
    assert_contains(start_up_lines(WITH_TOKEN " --listen 0"), "token is readable by all");
}

static struct server start_on_socket(const char *command)
{
    struct server server = {child_start("%s 2>&1", command), 0};
    ck_assert_str_eq(child_read_line(&server.child), "Serving store at unix:socket");
    return server;
}

/* `own_name` is for the client's end, and may be NULL. */
static struct reply ask_socket(const char *uri, const char *own_name)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un own = {AF_UNIX, ""}, address = {AF_UNIX, "socket"};
    if (own_name) {
        snprintf(own.sun_path, sizeof own.sun_path, "%s", own_name);
        ck_assert_int_eq(bind(fd, (struct sockaddr *)&own, sizeof own), 0);
    }
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    dprintf(fd, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", uri);
    return reply_read(fd);
}

TEST(a_socket_is_as_private_as_the_store_and_goes_at_exit)
{
    make_store();
    struct server server = start_on_socket("sh -c 'umask 0; exec " ON_SOCKET "'");
    ck_assert_str_eq(run_ok("stat -c %%a socket").out, "600\n");
    assert_contains(ask_socket("/flamegraph.svg", NULL).body, "work");
    ck_assert_int_eq(ask_socket("/debug/pprof/profile?seconds=1", NULL).status, 200);
    /* libevent takes a peer's name for a port, for which it has 32 bytes. */
    ck_assert_int_eq(ask_socket("/", test_format("client%090d", 1)).status, 200);
    ck_assert_str_eq(server_stop(&server), "");
    run_ok("test ! -e socket");

    write_token(TOKEN);
    server = start_on_socket(ON_SOCKET " --token-file token");
    ck_assert_int_eq(ask_socket("/", NULL).status, 401);
    server_stop(&server);
}

TEST(a_socket_admits_the_stores_group)
{
    require_root();
    make_store();
    write_token(TOKEN);
    run_ok("chgrp -R 4242 store && chmod -R g+rX store && chmod 777 . && cp '%s' .",
           test_built("stacktap"));
    const char *member = "setpriv --reuid 54321 --regid 54321 --groups 4242";
    struct server server = start_on_socket(test_format("%s ./" ON_SOCKET, member));
    ck_assert_str_eq(run_ok("stat -c '%%a %%u %%g' socket").out, "660 54321 4242\n");
    server_stop(&server);
    assert_fails(test_format("%s ./" WITH_TOKEN " --listen 0", member), 1,
                 "token: Permission denied; let the server's user");
}

TEST(only_a_stale_socket_is_replaced)
{
    make_store();
    struct server killed = start_on_socket(ON_SOCKET);
    kill(killed.child.pid, SIGKILL);
    child_finish(&killed.child);
    run_ok("test -S socket");
    struct server first = start_on_socket(ON_SOCKET);
    assert_fails(ON_SOCKET, 1, "another server is listening");
    ck_assert_int_eq(ask_socket("/", NULL).status, 200);

    run_ok("rm socket");
    struct server second = start_on_socket(ON_SOCKET);
    server_stop(&first);
    ck_assert_int_eq(ask_socket("/", NULL).status, 200);
    server_stop(&second);

    test_write_file("socket", "notes");
    assert_fails(ON_SOCKET, 1, "is not a socket");
    ck_assert_str_eq(test_read_file("socket"), "notes");
    assert_fails("stacktap serve store --listen unix:none/socket", 1, "No such file");
    assert_fails("stacktap serve store --listen unix:", 2, "needs a path");
    assert_fails(test_format(ON_SOCKET "%0102d", 1), 2, "can have 107 bytes, and this one has 108");
}

/* The unit's own commands, with this directory for the root and our group for its group. */
TEST(the_packaged_unit_makes_a_token_once_and_asks_for_it)
{
    make_store();
    run_ok("sed -e 's|/etc/|etc/|g; s|/var/lib/stacktap|store|; s|/usr/local/bin/||' "
           "-e \"s/-g stacktap/-g $(id -g)/\" '%s' >unit",
           test_source("packaging/systemd/stacktap-serve.service"));
    const char *prepare = "sed -n 's/^ExecStartPre=+//p' unit | sh && cat etc/stacktap/token";
    char *token = run_ok("%s", prepare).out;
    ck_assert_uint_eq(strspn(token, "0123456789abcdef"), 32);
    ck_assert_str_eq(run_ok("%s", prepare).out, token);
    ck_assert_str_eq(run_ok("stat -c %%a etc/stacktap etc/stacktap/token").out, "755\n640\n");

    struct server server = server_start("$(sed -n 's/^ExecStart=//; s/ .SERVE_OPTIONS$//p' unit)");
    server_get(&server, "/", 401);
    ck_assert_int_eq(ask_with(&server, "/", test_format("Bearer %.32s", token)).status, 200);
    server_stop(&server);
}
