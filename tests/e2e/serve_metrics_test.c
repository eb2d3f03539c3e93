/* /metrics and the alert rules, as Prometheus and promtool see them. */
#include <signal.h>

#include "base/duration.h"
#include "tests/harness/daemons.h"
#include "tests/harness/require.h"
#include "tests/harness/serving.h"
#include "tests/harness/stores.h"

#define RULES "packaging/prometheus/stacktap.rules.yml"
#define RUNNING "stacktap_thread_seconds_total{target=\"web\",state=\"running\"}"
#define DEADLOCKS "stacktap_incidents_total{target=\"web\",kind=\"deadlock\"}"
#define LAST_DEADLOCK "stacktap_last_incident_timestamp_seconds{target=\"web\",kind=\"deadlock\"}"
#define AGE "stacktap_last_window_age_seconds{target=\"web\"}"

static char *scrape(const struct server *server)
{
    return server_get(server, "/metrics", 200).body;
}

static double value_of(const char *metrics, const char *series)
{
    const char *start = test_format("\n%s ", series);
    ck_assert_msg(count_occurrences(metrics, start) == 1, "not one %s in:\n%.3000s", series,
                  metrics);
    return strtod(strstr(metrics, start) + strlen(start), NULL);
}

/* Later than any server's start, even as a path rounds it. */
static int64_t soon(void)
{
    return (clock_read(CLOCK_REALTIME) / MILLISECOND + 2) * MILLISECOND;
}

static void close_window(struct writer *writer, const char *target, int64_t when,
                         const char *folded)
{
    store_add_window(writer, target, 7, when - 10 * SECOND, 10 * SECOND, folded);
}

TEST(counters_take_each_new_file_once_and_ignore_deletions)
{
    OWNED(writer) *writer = store_create("store");
    close_window(writer, "web", soon() - 3 * DAY, "old 700");
    close_window(writer, "web", soon() - 30 * SECOND, "old 800");
    struct server server = server_start("stacktap serve store");
    char *metrics = scrape(&server);
    ck_assert_double_eq(value_of(metrics, RUNNING), 0);
    ck_assert_double_eq(value_of(metrics, DEADLOCKS), 0);
    ck_assert_double_ge(value_of(metrics, AGE), 29.9);
    ck_assert_double_lt(value_of(metrics, AGE), 90);

    int64_t first = soon();
    close_window(writer, "web", first + MILLISECOND, "work 100\nqueued 200\nwait 300");
    store_add_incident("store", "web", ENTRY_DEADLOCK, first, "", "{}");
    ck_assert(writer_add_restart(writer, "web", &(struct error){0}));
    int replicas[] = {server_ask(&server, "/metrics"), server_ask(&server, "/metrics"),
                      server_ask(&server, "/metrics")};
    for (size_t i = 0; i < sizeof replicas / sizeof *replicas; i++) {
        metrics = reply_read(replicas[i]).body;
        ck_assert_double_eq(value_of(metrics, RUNNING), 1);
        ck_assert_double_eq(value_of(metrics, DEADLOCKS), 1);
    }
    assert_contains(metrics, "{target=\"web\",state=\"queued\"} 2.000\n");
    assert_contains(metrics, "{target=\"web\",state=\"waiting\"} 3.000\n");
    assert_contains(metrics, "stacktap_recorded_seconds_total{target=\"web\"} 10.000\n");
    assert_contains(metrics, "stacktap_restarts_total{target=\"web\"} 1\n");
    ck_assert_double_lt(value_of(metrics, AGE), 29);

    run_ok("rm store/web/*/*");
    close_window(writer, "web", first, "saved_late 50");
    metrics = scrape(&server);
    ck_assert_double_eq(value_of(metrics, RUNNING), 1.5);
    ck_assert_double_eq(value_of(metrics, DEADLOCKS), 1);
    run_ok("rm -r store/web");
    assert_lacks(scrape(&server), "web");
    ck_assert_str_eq(server_stop(&server), "");
}

TEST(an_incident_from_before_the_server_shows_by_its_time)
{
    writer_destroy(store_create("store"));
    int64_t then = store_time("2020-03-01 03:12:14");
    store_add_incident("store", "web", ENTRY_DEADLOCK, then - DAY, "", "{}");
    store_add_incident("store", "web", ENTRY_DEADLOCK, then, "", "{}");
    struct server server = server_start("stacktap serve store");
    for (int i = 0; i < 2; i++) {
        char *metrics = scrape(&server);
        ck_assert_double_eq(value_of(metrics, LAST_DEADLOCK), 1583032334);
        ck_assert_double_eq(value_of(metrics, DEADLOCKS), 0);
        assert_lacks(metrics, AGE);
    }
    server_stop(&server);
}

TEST(files_dated_in_the_future_hide_neither_a_deadlock_nor_a_dead_daemon)
{
    OWNED(writer) *writer = store_create("store");
    close_window(writer, "web", soon() + DAY, "work 100");
    close_window(writer, "web", soon() - HOUR, "work 100");
    store_add_incident("store", "web", ENTRY_DEADLOCK, soon() + DAY, "", "{}");
    struct server server = server_start("stacktap serve store");
    double running = value_of(scrape(&server), RUNNING);
    int64_t now = soon();
    store_add_incident("store", "web", ENTRY_DEADLOCK, now, "", "{}");
    char *metrics = scrape(&server);
    ck_assert_double_eq_tol(value_of(metrics, LAST_DEADLOCK), (double)now / SECOND, 0.001);
    ck_assert_double_ge(value_of(metrics, AGE), 3599);
    ck_assert_double_eq(value_of(metrics, RUNNING), running);
    server_stop(&server);
}

TEST(promtool_accepts_the_metrics_whatever_the_targets_names)
{
    require_tool("promtool");
    OWNED(writer) *writer = store_create("store");
    struct server server = server_start("stacktap serve store");
    ck_assert_double_eq(value_of(scrape(&server), "stacktap_targets"), 0);
    const char *names[] = {" 1 \"a\\\"} 9\nup 0", "cut\xc3", "cut\xc4"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        close_window(writer, names[i], soon(), "work 100");
    store_add_incident("store", names[0], ENTRY_STALL, soon(), "", "{}");
    scrape(&server);
    char *metrics = scrape(&server);
    ck_assert_str_eq(run_ok("promtool check metrics <body 2>&1").out, "");
    assert_contains(metrics,
                    "{target=\" 1 \\\"a\\\\\\\"} 9\ufffdup 0\",state=\"running\"} 1.000\n");
    ck_assert_double_eq(value_of(metrics, "stacktap_recorded_seconds_total{target=\"cut\ufffd\"}"),
                        20);
    server_stop(&server);
}

TEST(the_alert_rules_pass_promtools_checks_and_cases)
{
    require_tool("promtool");
    run_ok("cp '%s' '%s' .", test_source(RULES), test_source("tests/sources/alerts.yml"));
    assert_contains(run_ok("promtool check rules stacktap.rules.yml").out, "SUCCESS");
    assert_contains(run_ok("promtool test rules alerts.yml").out, "SUCCESS");
}

/* Prometheus does not say which port it got. */
static int await_port(pid_t pid)
{
    for (int64_t deadline = clock_now() + 30 * SECOND; clock_now() < deadline; usleep(100000)) {
        char *port =
            run_ok("ss -Hltnp | sed -En '/pid=%d,/s/.* 127.0.0.1:([0-9]+) .*/\\1/p'", pid).out;
        if (*port)
            return (int)strtol(port, NULL, 10);
    }
    ck_abort_msg("Prometheus does not listen");
}

/* The deadlock is saved before the server or Prometheus starts, so no counter ever rises. */
IDLE_TEST(a_real_deadlock_fires_the_alert_in_prometheus)
{
    require_tool("prometheus");
    require_tool("ss");
    const char *name = daemon_alias("locking", "stuck");
    struct child target = child_start("./%s two", name);
    child_read_line(&target);
    struct child daemon = daemon_start(test_format("--window 1s -r 10 %d", target.pid));
    daemon_await_log(&daemon, "-deadlock.txt");

    run_ok("umask 077; echo 5esame >token");
    struct server server = server_start("stacktap serve store --token-file token");
    test_write_file("prometheus.yml",
                    test_format("global: {scrape_interval: 1s, evaluation_interval: 250ms}\n"
                                "rule_files: ['%s']\n"
                                "scrape_configs:\n"
                                "  - job_name: stacktap\n"
                                "    authorization: {credentials_file: token}\n"
                                "    static_configs: [{targets: ['127.0.0.1:%d']}]\n",
                                test_source(RULES), server.port));
    struct server prometheus = {
        child_start("prometheus --config.file prometheus.yml --storage.tsdb.path data "
                    "--web.listen-address 127.0.0.1:0"),
        0};
    prometheus.port = await_port(prometheus.child.pid);
    const char *alerts = "";
    for (int64_t deadline = clock_now() + 40 * SECOND;
         !strstr(alerts, "\"firing\"") && clock_now() < deadline; usleep(200000))
        alerts = reply_read(server_send(&prometheus, "GET /api/v1/alerts HTTP/1.0\r\n\r\n")).body;
    assert_contains(alerts, "\"firing\"");
    assert_contains(alerts, "\"severity\":\"page\"");
    assert_contains(alerts, test_format("Deadlock in %s on 127.0.0.1:%d", name, server.port));
    server_stop(&prometheus);
    server_stop(&server);
    daemon_end(&daemon, SIGTERM);
}
