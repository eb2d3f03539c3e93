/* What `stacktap serve` answers. */
#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/dumping.h"
#include "tests/harness/require.h"
#include "tests/harness/serving.h"
#include "tests/harness/stores.h"

/* 2026-03-01 03:12:00 UTC */
#define START "1772334720"
#define START_TIME (INT64_C(1772334720) * SECOND)

/* "web" has windows at 0 s and 20 s, with a gap between, and "db" has one at 10 s. */
static void make_store(void)
{
    OWNED(writer) *writer = store_create("store");
    store_add_window(writer, "web", 11, START_TIME, 10 * SECOND, "main;early 500\nmain;wait 2000");
    store_add_window(writer, "db", 22, START_TIME + 10 * SECOND, 10 * SECOND, "main;query 1000");
    store_add_window(writer, "web", 12, START_TIME + 20 * SECOND, 10 * SECOND, "main;late 1500");
    store_add_incident("store", "db", ENTRY_DEADLOCK, START_TIME + 14050 * MILLISECOND,
                       "two threads wait\n", "{\"verdict\": \"deadlock\"}\n");
}

static struct server serve_store(void)
{
    make_store();
    return server_start("stacktap serve store");
}

static json_t *timeline_of(const struct server *server, const char *query)
{
    static json_t *latest;
    json_decref(latest);
    const char *text = server_get(server, test_format("/api/timeline?%s", query), 200).body;
    latest = json_loads(text, 0, NULL);
    ck_assert_msg(latest, "not JSON: %.500s", text);
    return latest;
}

static void assert_json(json_t *value, const char *path, const char *expected)
{
    ck_assert_str_eq(dumped_show(dumped_at(value, path)), expected);
}

static char *folded_of(const struct server *server, const char *query)
{
    server_get(server, test_format("/profile.pb.gz?%s", query), 200);
    return run_ok("stacktap convert body -o -").out;
}

TEST(the_timeline_gives_mean_threads_and_null_for_gaps)
{
    struct server server = serve_store();
    json_t *timeline = timeline_of(&server, "points=3");
    assert_json(timeline, "since", START "000");
    assert_json(timeline, "first", START "000");
    assert_json(timeline, "until", "1772334750000");
    assert_json(timeline, "last", "1772334750000");
    assert_json(timeline, "step", "10000");
    assert_json(timeline, "targets.0.name", "\"db\"");
    assert_json(timeline, "targets.0.cpu", "[null, 1.0, null]");
    assert_json(timeline, "targets.1.cpu", "[0.5, null, 1.5]");
    assert_json(timeline, "targets.1.wait", "[2.0, null, 0.0]");
    assert_json(timeline, "incidents.0.time", "1772334734050");

    /* A gap does not lower the mean, and a window counts by its part in the bucket. */
    assert_json(timeline_of(&server, "points=1"), "targets.1.cpu", "[1.0]");
    timeline = timeline_of(&server, "since=@1772334728&until=@1772334746&points=1");
    assert_json(timeline, "targets.1.cpu", "[1.25]");

    timeline = timeline_of(&server, "since=@" START "&until=@1772334721.500&points=3");
    assert_json(timeline, "targets.0.cpu", "[null, null, null]");
    assert_json(timeline, "targets.1.cpu", "[0.5, 0.5, 0.5]");
    assert_json(timeline, "incidents", "[]");
    assert_json(timeline, "last", "1772334750000");
    ck_assert_str_eq(server_stop(&server), "");
}

TEST(queued_time_is_served_from_the_windows_that_have_it)
{
    struct server server = serve_store();
    OWNED(writer) *writer = store_create("store");
    store_add_window(writer, "web", 12, START_TIME + 30 * SECOND, 10 * SECOND,
                     "main;late 500\nmain;queued 3000");
    json_t *timeline = timeline_of(&server, "points=4");
    assert_json(timeline, "targets.1.cpu", "[0.5, null, 1.5, 0.5]");
    assert_json(timeline, "targets.1.queued", "[null, null, null, 3.0]");
    assert_json(timeline_of(&server, "points=2"), "targets.1.queued", "[null, 1.5]");
    ck_assert_str_eq(folded_of(&server, "since=@1772334751&mode=runnable"),
                     "main;late 500\nmain;queued 3000\n");
    assert_contains(server_get(&server, "/flamegraph.svg?process=db&mode=queued", 404).body,
                    "format 1");
    server_stop(&server);
}

TEST(odd_ranges_and_an_empty_store_have_timelines)
{
    writer_destroy(store_create("empty"));
    struct server empty = server_start("stacktap serve empty"), server = serve_store();
    assert_json(timeline_of(&empty, ""), "first", "null");
    assert_json(timeline_of(&empty, "since=10m"), "targets", "[]");
    assert_contains(server_get(&empty, "/flamegraph.svg", 404).body, "no samples");

    const char *queries[] = {"since=@4000000000",          "until=@1", "since=now",
                             "since=@1&until=@4000000000", "until=@5", "since=&until=",
                             "since=@5.0001&until=@5.0002"};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        json_t *timeline = timeline_of(&server, test_format("points=7&%s", queries[i]));
        size_t count = dumped_count(timeline, "targets.0.cpu");
        ck_assert_msg(count >= 1 && count <= 7, "%s gave %zu", queries[i], count);
    }
    server_stop(&empty);
    server_stop(&server);
}

TEST(a_range_is_narrowed_by_time_process_mode_and_focus)
{
    struct server server = serve_store();
    ck_assert_str_eq(folded_of(&server, ""),
                     "main;early 500\nmain;late 1500\nmain;query 1000\nmain;wait 2000\n");
    ck_assert_str_eq(folded_of(&server, "since=@1772334731&until=2026-03-01T03:12:15Z"),
                     "main;query 1000\n");
    ck_assert_str_eq(folded_of(&server, "process=web&mode=cpu"),
                     "main;early 500\nmain;late 1500\n");
    ck_assert_str_eq(folded_of(&server, "process=12"), "main;late 1500\n");
    ck_assert_str_eq(folded_of(&server, "mode=wait"), "main;wait 2000\n");
    ck_assert_str_eq(folded_of(&server, "focus=%5Eq"), "main;query 1000\n");

    struct reply graph = server_get(&server, "/flamegraph.svg?process=db&width=777&threads=1", 200);
    assert_contains(graph.headers, "Content-Type: image/svg+xml\r\n");
    assert_contains(graph.body, "viewBox=\"0 0 777 ");
    assert_contains(graph.body, ">query");
    assert_lacks(graph.body, ">early");
    assert_contains(graph.body, " · 10.0 s · 100 Hz");
    ck_assert_ptr_null(strstr(strstr(graph.body, ":10 to ") + 1, ":10 UTC"));
    server_stop(&server);
}

TEST(a_bad_request_is_told_its_fault)
{
    static const struct {
        const char *uri;
        int status;
        const char *words;
    } cases[] = {
        {"/flamegraph.svg?since=yesterdayish", 400, "since: "},
        {"/flamegraph.svg?since=1m&until=2m", 400, "earlier than until"},
        {"/flamegraph.svg?mode=fast", 400, "runnable, wait or blame"},
        {"/flamegraph.svg?width=1e3", 400, "whole number"},
        {"/flamegraph.svg?focus=(", 400, "not a regex"},
        {"/flamegraph.svg?threads", 400, "NAME=VALUE"},
        {"/flamegraph.svg?process=web%00x", 400, "malformed"},
        {"/flamegraph.svg?focus=quary", 404, "nearest: query"},
        {"/flamegraph.svg?process=wob", 404, "no target named 'wob'"},
        {"/flamegraph.svg?process=99", 404, "no samples"},
        {"/flamegraph.svg?process=db&mode=wait", 404, "wait"},
        {"/profile.pb.gz?until=@1000", 404, "the first window starts at"},
        {"/api/timeline?points=10001", 400, "from 1 to 10000"},
        {"/api/timeline?points=0", 400, "from 1 to 10000"},
        {"/debug/pprof/profile?seconds=3601", 400, "from 1 to 3600"},
        {"/debug/pprof/heap", 404, "/debug/pprof/profile"},
        {"/incident", 400, "/api/timeline"},
        {"/incident?process=db&kind=stall&time=@1772334734.050", 404, "no such incident"},
    };
    struct server server = serve_store();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct reply reply = server_get(&server, cases[i].uri, cases[i].status);
        assert_contains(reply.headers, "Content-Type: text/plain");
        assert_contains(reply.body, cases[i].words);
    }
    server_get(&server, test_format("/flamegraph.svg?focus=%01025d", 0), 400);
    ck_assert_str_eq(server_stop(&server), "");
}

TEST(an_incident_is_served_in_both_forms_and_no_request_names_a_file)
{
    struct server server = serve_store();
    char *url = test_format("%s", dumped_text(timeline_of(&server, ""), "incidents.0.url"));
    ck_assert_str_eq(server_get(&server, url, 200).body, "two threads wait\n");
    struct reply json = server_get(&server, test_format("%s&format=json", url), 200);
    assert_contains(json.headers, "application/json");
    assert_contains(json.body, "verdict");

    run_ok("cp -r store/db outside; ln -s ../outside store/linked");
    server_get(&server, "/incident?process=../outside&kind=deadlock&time=@1772334734.050", 404);
    server_get(&server, "/incident?process=linked&kind=deadlock&time=@1772334734.050", 404);
    server_get(&server, "/profile.pb.gz?process=../outside", 404);
    server_get(&server, "/db/2026-03-01/031214.050Z-deadlock.txt", 404);
    server_get(&server, "/../outside/2026-03-01/031214.050Z-deadlock.txt", 404);
    run_ok("echo secret >secret; ln -sf $PWD/secret store/db/*/*deadlock.txt");
    assert_lacks(reply_read(server_ask(&server, url)).body, "secret");
    server_stop(&server);
}

TEST(a_hostile_name_stays_text_and_can_still_be_asked_for)
{
    const char *name = "<b>\"&/+\n\xff";
    OWNED(writer) *writer = store_create("store");
    store_add_window(writer, name, 1, START_TIME, SECOND, "<img>]]></script> 5");
    store_add_incident("store", name, ENTRY_STALL, START_TIME, "<img>", "{}");
    struct server server = server_start("stacktap serve store");
    json_t *timeline = timeline_of(&server, "");
    ck_assert_str_eq(dumped_text(timeline, "targets.0.name"), "<b>\"&/+\uFFFD\uFFFD");
    struct reply dump = server_get(&server, dumped_text(timeline, "incidents.0.url"), 200);
    assert_contains(dump.headers, "Content-Type: text/plain");
    assert_contains(dump.headers, "X-Content-Type-Options: nosniff");
    const char *graph =
        server_get(&server, "/flamegraph.svg?process=%3Cb%3E%22%26%2F%2B%EF%BF%BD%EF%BF%BD", 200)
            .body;
    assert_contains(graph, "&lt;img");
    assert_lacks(graph, "<img>");
    assert_lacks(graph, "<b>");
    assert_lacks(server_get(&server, "/flamegraph.svg?mode=%1B", 400).body, "\x1b");
    server_stop(&server);
}

TEST(a_damaged_window_is_skipped_and_a_vanished_store_is_an_error)
{
    struct server server = serve_store();
    run_ok("truncate -s 30 store/db/*/*.pb.gz");
    ck_assert_str_eq(folded_of(&server, "mode=cpu"), "main;early 500\nmain;late 1500\n");
    run_ok("mv store gone");
    assert_contains(server_get(&server, "/api/timeline", 500).body, "cannot read the store");
    run_ok("mv gone store");
    timeline_of(&server, "");
    assert_contains(server_stop(&server), "skipped the window");
}

TEST(a_profile_that_could_not_be_read_back_is_not_sent)
{
    OWNED(writer) *writer = store_create("store");
    for (uint64_t i = 0; i < 2; i++) {
        /* Each location spells out one name of a mebibyte. */
        OWNED(profile) *window = store_window(1, START_TIME + (int64_t)i * SECOND, SECOND,
                                              test_format("%0*d 1", 1 << 20, 0));
        struct profile_sample sample = window->samples[0];
        struct profile_location location = arrlast(window->locations);
        for (location.address = i * 600; location.address < (i + 1) * 600; location.address++) {
            uint32_t id = profile_add_location(window, location);
            sample.stack = profile_add_stack(window, &id, 1);
            profile_add_sample(window, sample);
        }
        ck_assert(writer_add_window(writer, "a", window, &(struct error){0}));
    }
    struct server server = server_start("stacktap serve store");
    assert_contains(server_get(&server, "/profile.pb.gz", 400).body, "choose a shorter range");
    server_stop(&server);
}

TEST(the_page_is_served_with_a_policy_and_head_has_no_body)
{
    struct server server = serve_store();
    struct reply page = server_get(&server, "/", 200);
    ck_assert_str_eq(page.body, test_read_file(test_source("server/page/index.html")));
    assert_contains(page.headers, "default-src 'none'");
    assert_lacks(page.headers, "unsafe");
    assert_contains(server_get(&server, "/page.css", 200).headers, "text/css");
    ck_assert_uint_eq(server_get(&server, "/page.js", 200).size,
                      strlen(run_ok("cat %s/*.js", test_source("server/page")).out));

    size_t size = server_get(&server, "/flamegraph.svg", 200).size;
    struct reply head = reply_read(
        server_send(&server, "HEAD /flamegraph.svg HTTP/1.1\r\nHost: localhost\r\n\r\n"));
    assert_contains(head.headers, test_format("Content-Length: %zu\r\n", size));
    ck_assert_uint_eq(head.size, 0);
    server_stop(&server);
}

TEST(another_user_of_the_group_serves_the_store_and_changes_nothing)
{
    require_root();
    struct writer_options options = {
        .keep = 36500 * DAY, .max_size = 1 << 30, .is_shared = true, .group = 4242};
    struct error error;
    OWNED(writer) *writer = writer_create("store", &options, NULL, &error);
    ck_assert_msg(writer, "%s", error.message);
    store_add_window(writer, "web", 1, START_TIME, SECOND, "main;work 5");
    free(writer_add_incident(writer, "web", ENTRY_STALL, "stuck", "{}", &error));
    run_ok("chmod 755 .; cp %s .", test_built("stacktap"));
    const char *list = "find store -printf '%p %s %T@ %C@\\n'", *before = run_ok("%s", list).out;

    const char *as_nobody = "setpriv --reuid 65534 --regid 65534 --bounding-set -all";
    struct result outsider = run("%s --clear-groups ./stacktap serve store --listen 0", as_nobody);
    ck_assert_int_eq(outsider.status, 1);
    assert_contains(outsider.err, "--group");

    struct server server =
        server_start(test_format("%s --groups 4242 ./stacktap serve store", as_nobody));
    ck_assert_str_eq(folded_of(&server, ""), "main;work 5\n");
    const char *url = dumped_text(timeline_of(&server, ""), "incidents.0.url");
    ck_assert_str_eq(server_get(&server, url, 200).body, "stuck");
    ck_assert_str_eq(run_ok("%s", list).out, before);
    server_stop(&server);
}

TEST(a_bad_command_line_or_a_taken_port_is_refused)
{
    struct server server = serve_store();
    const char *usages[] = {"",
                            "store other",
                            "store --listen :80",
                            "store --listen ::1:80",
                            "store --listen 127.0.0.1:65536",
                            "store --listen localhost",
                            "store --host a:80"};
    for (size_t i = 0; i < COUNT_OF(usages); i++)
        ck_assert_int_eq(run("timeout 20 stacktap serve %s", usages[i]).status, 2);
    assert_contains(run("timeout 20 stacktap serve . --listen 0").err, "no store");
    struct result taken = run("timeout 20 stacktap serve store --listen %d", server.port);
    ck_assert_int_eq(taken.status, 1);
    assert_contains(taken.err, "choose another address");
    server_stop(&server);
}

TEST(a_comparison_is_that_of_the_command_line)
{
    struct server server = serve_store();
    const char *before = "..@1772334730", *after = "@1772334740..";
    const char *query = test_format("process=web&mode=cpu&before=%s&after=%s", before, after);
    const char *expected =
        run_ok("stacktap diff store --process web --mode cpu --before %s --after %s --json", before,
               after)
            .out;
    assert_contains(expected, "\"fate\": \"vanished\"");
    struct reply reply = server_get(&server, test_format("/diff?%s&format=json", query), 200);
    assert_contains(reply.headers, "Content-Type: application/json");
    ck_assert_str_eq(reply.body, expected);
    assert_contains(server_get(&server, test_format("/diff.svg?%s", query), 200).body,
                    "<title>late (1500 samples, 100.00%)&#10;Before: 0 samples");

    assert_contains(server_get(&server, "/diff.svg", 400).body, "give two ranges");
    assert_contains(server_get(&server, "/diff.svg?before=2h..1h", 400).body,
                    "after takes FROM..TO");
    assert_contains(server_get(&server, "/diff?before=1h..2h&after=1h..", 400).body, "before must");
    assert_contains(server_get(&server, "/diff?before=2h..&after=1h..", 400).body, "overlap");
    assert_contains(server_get(&server, test_format("/diff?%s&thread=(", query), 400).body,
                    "not a regex");
}

TEST(a_deadlock_is_listed_outside_the_range_and_a_restart_is_no_incident)
{
    make_store();
    run_ok("touch store/web/2026-03-01/031215.000Z-restart");
    struct server server = server_start("stacktap serve store");
    json_t *timeline = timeline_of(&server, "points=3");
    assert_json(timeline, "targets.1.restarts", "[0, 1, 0]");
    assert_json(timeline, "incidents_elsewhere", "[]");
    ck_assert_int_eq(json_array_size(dumped_at(timeline, "incidents")), 1);
    timeline = timeline_of(&server, "since=@1772334740&points=1");
    assert_json(timeline, "incidents", "[]");
    assert_json(timeline, "incidents_elsewhere.0.kind", "\"deadlock\"");
    assert_json(timeline_of(&server, "points=1"), "targets.1.runnable_peak", "[1.5]");
}
