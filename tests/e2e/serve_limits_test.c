/* What `stacktap serve` refuses, and that it goes on serving afterwards. */
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/serving.h"
#include "tests/harness/soak.h"
#include "tests/harness/stores.h"
#include "tests/harness/test.h"

/* Matching this takes exponential time on the store's one name. */
#define ENDLESS "/flamegraph.svg?focus=%5E(a*)(a*)(a*)(a*)(a*)%5C5%5C4%5C3%5C2%5C1b%24"
#define LONG_SCRAPE "/debug/pprof/profile?seconds=3600"

static struct server serve_with(const char *wrapper, const char *options)
{
    char name[202] = "";
    memset(name, 'a', sizeof name - 2);
    name[sizeof name - 3] = 'b';
    OWNED(writer) *writer = store_create("store");
    store_add_window(writer, "web", 1, 1000 * SECOND, SECOND, test_format("%s 1", name));
    return server_start(test_format("%s stacktap serve store %s", wrapper, options));
}

static int status_of(const struct server *server, const char *request)
{
    return reply_read(server_send(server, request)).status;
}

static int descriptors_of(const struct server *server)
{
    return (int)strtol(run_ok("ls /proc/%d/fd | wc -l", server->child.pid).out, NULL, 10);
}

static char *workers_of(const struct server *server)
{
    return run_ok("cat /proc/%d/task/*/children", server->child.pid).out;
}

static int worker_count(const struct server *server)
{
    int count = 0;
    for (const char *rest = workers_of(server); *rest; rest++)
        count += *rest == ' ';
    return count;
}

static void await_count(int (*count)(const struct server *), const struct server *server,
                        int wanted)
{
    for (int64_t deadline = clock_now() + 20 * SECOND; count(server) != wanted;)
        ck_assert_msg(clock_now() < deadline, "%d, not %d", count(server), wanted);
}

TEST(only_our_own_names_and_addresses_are_answered)
{
    static const struct {
        const char *host;
        int status;
    } cases[] = {
        {"localhost:1", 200},
        {"LOCALHOST", 200},
        {"[::1]:80", 200},
        {"[::1]", 200},
        {"192.0.2.1:80", 200},
        {"Db1.example:80", 200},
        {"evil.example", 403},
        {"localhost.example", 403},
        {"127.0.0.1.example", 403},
        {"x.db1.example", 403},
        {"[evil]", 403},
        {"", 403},
    };
    struct server server = serve_with("", "--host db1.example");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int status = status_of(
            &server, test_format("GET /api/timeline HTTP/1.1\r\nHost: %s\r\n\r\n", cases[i].host));
        ck_assert_msg(status == cases[i].status, "'%s' gave %d", cases[i].host, status);
    }
    ck_assert_int_eq(status_of(&server, "GET / HTTP/1.0\r\n\r\n"), 400);
    const char *foreign = "GET / HTTP/1.1\r\nHost: localhost\r\nSec-Fetch-Site: cross-site\r\n";
    ck_assert_int_eq(status_of(&server, test_format("%sSec-Fetch-Dest: image\r\n\r\n", foreign)),
                     403);
    ck_assert_int_eq(status_of(&server, test_format("%sSec-Fetch-Dest: document\r\n\r\n", foreign)),
                     200);
    server_stop(&server);
}

TEST(oversized_and_odd_requests_are_refused_and_leave_nothing_open)
{
    struct server server = serve_with("", "");
    int idle = descriptors_of(&server);
    ck_assert_int_ge(reply_read(server_ask(&server, test_format("/?%020000d", 0))).status, 400);
    const char *host = "HTTP/1.1\r\nHost: localhost\r\n";
    ck_assert_int_ge(status_of(&server, test_format("GET / %sX: %020000d\r\n\r\n", host, 0)), 400);
    ck_assert_int_eq(status_of(&server, test_format("GET / %sContent-Length: 99999\r\n\r\n", host)),
                     413);
    ck_assert_int_eq(status_of(&server, test_format("DELETE / %s\r\n", host)), 405);
    ck_assert_int_eq(status_of(&server, test_format("CONNECT localhost:1 %s\r\n", host)), 405);
    ck_assert_int_eq(status_of(&server, "\x16\x03\x01 nonsense\r\n\r\n"), 400);
    ck_assert_int_eq(
        status_of(&server, "GET / HTTP/1.0\r\nHost: localhost\r\nConnection: keep-alive\r\n\r\n"),
        200);
    close(server_send(&server, "GET / HT"));
    server_get(&server, "/api/timeline", 200);
    await_count(descriptors_of, &server, idle);
    server_stop(&server);
}

TEST(endless_work_holds_up_no_other_kind_and_ends_with_its_client)
{
    struct server server = serve_with("", "");
    int clients[3];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = server_ask(&server, ENDLESS);
    server_get(&server, "/api/timeline", 200);
    await_count(worker_count, &server, 2);

    kill((pid_t)strtol(workers_of(&server), NULL, 10), SIGKILL);
    assert_contains(reply_read(clients[0]).body, "ended early");
    await_count(worker_count, &server, 2);
    close(clients[1]);
    setsockopt(clients[2], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(clients[2]); /* with a reset */
    await_count(worker_count, &server, 0);
    server_get(&server, "/flamegraph.svg", 200);
    server_stop(&server);
}

TEST(work_is_cut_off_at_the_timeout)
{
    struct server server = serve_with("", "--timeout 200ms");
    assert_contains(server_get(&server, ENDLESS, 503).body, "--timeout");
    ck_assert_int_eq(worker_count(&server), 0);
    server_stop(&server);
}

TEST(a_regex_that_compiles_to_too_much_is_refused)
{
#ifdef __SANITIZE_ADDRESS__
    test_skip("ASan's allocator aborts where the C library's returns NULL");
#endif
    struct server server = serve_with("", "");
    const char *uri = "/flamegraph.svg?focus=((a%7B200%7D)%7B200%7D)%7B50%7D";
    assert_contains(server_get(&server, uri, 400).body, "Memory exhausted");
    server_stop(&server);
}

TEST(waiting_scrapes_are_bounded_and_do_not_delay_the_exit)
{
    struct server server = serve_with("", "");
    int idle = descriptors_of(&server), scrapes[64];
    for (size_t i = 0; i < COUNT_OF(scrapes); i++)
        scrapes[i] = server_ask(&server, LONG_SCRAPE);
    server_get(&server, "/api/timeline", 200);
    assert_contains(server_get(&server, LONG_SCRAPE, 503).body, "waiting already");
    for (size_t i = 1; i < COUNT_OF(scrapes); i++)
        close(scrapes[i]);
    await_count(descriptors_of, &server, idle + 1);
    server_ask(&server, ENDLESS);
    await_count(worker_count, &server, 1);
    server_stop(&server);
}

TEST(clients_past_the_limit_wait_their_turn)
{
    struct server server = serve_with("prlimit --nofile=34", "");
    int idle = descriptors_of(&server), silent[20];
    kill(server.child.pid, SIGSTOP); /* so that they arrive at once */
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        silent[i] = server_send(&server, "");
    int last = server_ask(&server, "/api/timeline");
    kill(server.child.pid, SIGCONT);
    await_count(descriptors_of, &server, idle + 10);
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        close(silent[i]);
    ck_assert_int_eq(reply_read(last).status, 200);
    server_stop(&server);
}

TEST(out_of_descriptors_it_waits_without_spinning)
{
    struct server server = serve_with("", "");
    struct rlimit usual;
    clockid_t cpu;
    ck_assert_int_eq(clock_getcpuclockid(server.child.pid, &cpu), 0);
    ck_assert_int_eq(prlimit(server.child.pid, RLIMIT_NOFILE, NULL, &usual), 0);
    prlimit(server.child.pid, RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}, NULL);
    int64_t spent = clock_read(cpu);
    int client = server_ask(&server, "/api/timeline");
    ck_assert_int_eq(poll(&(struct pollfd){client, POLLIN, 0}, 1, 300), 0);
    ck_assert_int_lt(clock_read(cpu) - spent, 50 * MILLISECOND);
    prlimit(server.child.pid, RLIMIT_NOFILE, &usual, NULL);
    ck_assert_int_eq(reply_read(client).status, 200);
    ck_assert_str_eq(server_stop(&server), "");
}

TEST(a_request_that_only_trickles_is_dropped_but_a_long_scrape_is_not)
{
    if (quick_or_soak(true, false))
        test_skip("it takes over 10 s; `make soak` runs it");
    struct server server = serve_with("", "");
    int scrape = server_ask(&server, "/debug/pprof/profile?seconds=11");
    int client = server_send(&server, "GET / HTTP/1.1\r\nX: ");
    for (int sent = 0; poll(&(struct pollfd){client, POLLIN, 0}, 1, 500) == 0; sent++) {
        ck_assert_int_lt(sent, 60);
        send(client, "x", 1, MSG_NOSIGNAL);
    }
    ck_assert_int_eq(reply_read(client).status, 0);
    ck_assert_int_eq(reply_read(scrape).status, 200);
    server_stop(&server);
}
