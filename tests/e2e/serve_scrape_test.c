/* /debug/pprof/profile, as Go's own pprof and a scraper see it. */
#include <signal.h>

#include "base/duration.h"
#include "tests/harness/go_pprof.h"
#include "tests/harness/recording.h"
#include "tests/harness/serving.h"
#include "tests/harness/stores.h"

#define SCRAPE "/debug/pprof/profile?seconds=1"

/* The server reads requests in order of arrival, so a later one's answer shows that it has begun.
 * It is then stopped until SIGCONT, so that saving may take any time. */
static int start_scrape(const struct server *server, const char *uri)
{
    int fd = server_ask(server, uri);
    server_get(server, "/page.css", 200);
    kill(server->child.pid, SIGSTOP);
    return fd;
}

static void close_window(struct writer *writer, const char *target, int64_t when,
                         const char *folded)
{
    store_add_window(writer, target, 7, when - 10 * SECOND, 10 * SECOND, folded);
}

static char *folded_reply(int fd)
{
    struct reply reply = reply_read(fd);
    ck_assert_msg(reply.status == 200, "%d: %s", reply.status, reply.body);
    return run_ok("stacktap convert body -o -").out;
}

TEST(go_pprof_pulls_a_live_daemons_cpu_profile)
{
    struct child target = child_start("bakery 100");
    writer_destroy(store_create("store"));
    struct child daemon =
        child_start("stacktap daemon --dir store --window 1s -r 99 %d 2>&1", target.pid);
    while (!strstr(child_read_line(&daemon), "sampling"))
        continue;
    struct server server = server_start("stacktap serve store");
    char *raw = go_pprof(test_format("-raw -seconds 2 127.0.0.1:%d", server.port)).out;
    assert_contains(raw, "PeriodType: cpu nanoseconds");
    assert_contains(raw, "samples/count cpu/nanoseconds");
    assert_contains(raw, "target:[bakery]");
    assert_contains(raw, " qsort");
    const char *unbounded[] = {"pid:", "tid:", "block:", "thread:", "weight:", "state:[waiting]"};
    for (size_t i = 0; i < sizeof unbounded / sizeof *unbounded; i++)
        assert_lacks(raw, unbounded[i]);

    const char *refusal =
        run("HOME=$PWD GOCACHE=%s/go-cache go tool pprof -seconds 9999 127.0.0.1:%d",
            test_built("tests"), server.port)
            .err;
    assert_contains(refusal, "seconds takes a whole number");
    kill(daemon.pid, SIGTERM);
    child_finish(&daemon);
    server_stop(&server);
}

/* Windows are saved with the closing time that each case needs. */
TEST(successive_scrapes_neither_lose_nor_double_a_window)
{
    OWNED(writer) *writer = store_create("store");
    struct server server = server_start("stacktap serve store");
    int64_t asked = clock_read(CLOCK_REALTIME);
    int scrape = start_scrape(&server, SCRAPE);
    int64_t begun = clock_read(CLOCK_REALTIME) + 2 * MILLISECOND;
    close_window(writer, "web", asked - MILLISECOND, "before 1");
    close_window(writer, "web", begun, "during 2");
    close_window(writer, "web", begun + SECOND, "after 3");
    close_window(writer, "web", begun + 100 * SECOND, "future 4");
    kill(server.child.pid, SIGCONT);
    ck_assert_str_eq(folded_reply(scrape), "web;during 2\n");
    ck_assert_int_ge(clock_read(CLOCK_REALTIME) - asked, SECOND);

    close_window(writer, "db", begun, "slow_disk 5");
    close_window(writer, "db", clock_read(CLOCK_REALTIME), "between 6");
    close(start_scrape(&server, SCRAPE)); /* an answer that nobody got is not counted as sent */
    kill(server.child.pid, SIGCONT);
    server_get(&server, "/page.css", 200);
    scrape = server_ask(&server, SCRAPE);
    int other = start_scrape(&server, SCRAPE "&who=other");
    close_window(writer, "db", clock_read(CLOCK_REALTIME) + 2 * MILLISECOND, "for_both 7");
    kill(server.child.pid, SIGCONT);
    ck_assert_str_eq(folded_reply(scrape),
                     "db;between 6\ndb;for_both 7\ndb;slow_disk 5\nweb;after 3\n");
    ck_assert_str_eq(folded_reply(other), "db;for_both 7\n");
    ck_assert_str_eq(server_stop(&server), "");
}

TEST(a_scrape_takes_a_mode_and_a_process_and_may_be_empty)
{
    OWNED(writer) *writer = store_create("store");
    struct server server = server_start("stacktap serve store");
    int wall = server_ask(&server, SCRAPE "&mode=wall&threads=1");
    int waits = server_ask(&server, SCRAPE "&mode=wait");
    int db = server_ask(&server, SCRAPE "&process=db");
    int mistyped = server_ask(&server, SCRAPE "&process=bd");
    int empty = start_scrape(&server, SCRAPE "&process=ended");
    int64_t now = clock_read(CLOCK_REALTIME) + 2 * MILLISECOND;
    close_window(writer, "web", now, "work 1\nwait 2");
    close_window(writer, "db", now, "work 3");
    close_window(writer, "ended", now - 60 * SECOND, "work 4");

    kill(server.child.pid, SIGCONT);
    struct reply reply = reply_read(wall);
    assert_contains(reply.headers, "Content-Type: application/octet-stream\r\n");
    assert_contains(reply.headers, "Content-Disposition: attachment; filename=\"profile\"\r\n");
    char *raw = go_pprof("-raw body").out;
    assert_contains(raw, "samples/count wall/nanoseconds");
    assert_contains(raw, "Duration: 10s");
    assert_contains(raw, "state:[running] target:[db] thread:[main]");
    assert_contains(raw, "state:[waiting] target:[web] thread:[main]");
    ck_assert_str_eq(folded_reply(waits), "web;wait 2\n");
    ck_assert_str_eq(folded_reply(db), "db;work 3\n");
    ck_assert_int_eq(reply_read(mistyped).status, 404);
    ck_assert_int_eq(reply_read(empty).status, 200);
    assert_contains(go_pprof("-raw body").out, "samples/count cpu/nanoseconds\nLocations");
    server_stop(&server);
}

TEST(a_scrape_tells_queued_from_running_and_has_holders_only_if_asked)
{
    OWNED(writer) *writer = store_create("store");
    struct server server = server_start("stacktap serve store");
    int cpu = server_ask(&server, SCRAPE);
    int queued = server_ask(&server, SCRAPE "&mode=queued");
    int wall = server_ask(&server, SCRAPE "&mode=wall");
    int blame = start_scrape(&server, SCRAPE "&mode=blame");
    int64_t now = clock_read(CLOCK_REALTIME) + 2 * MILLISECOND;
    OWNED(profile) *window = store_window(7, now - SECOND, SECOND, "work 1\nqueued 2\nwait 3");
    store_add_lock_wait(window, 7, "get 10", "cache_lock", "put");
    store_add_lock_wait(window, 7, "get 20", "0x7f001000", "flush");
    store_add_lock_wait(window, 7, "get 40", "0x7f002000", "flush");
    store_add_lock_wait(window, 7, "get 80", "cache_lock", NULL);
    ck_assert(writer_add_window(writer, "web", window, &(struct error){0}));
    kill(server.child.pid, SIGCONT);

    ck_assert_str_eq(folded_reply(cpu), "web;work 1\n");
    ck_assert_str_eq(folded_reply(queued), "web;queued 2\n");
    ck_assert_str_eq(folded_reply(wall), "web;get 150\nweb;queued 2\nweb;wait 3\nweb;work 1\n");
    char *raw = go_pprof("-raw body").out;
    assert_contains(raw, "state:[queued]");
    ck_assert_int_eq(count_occurrences(raw, "state:["), 4);
    assert_lacks(raw, "lock:");
    ck_assert_str_eq(folded_reply(blame), "web;[no known holder] 80\nweb;flush 60\nweb;put 10\n");
    raw = go_pprof("-raw body").out;
    ck_assert_int_eq(count_occurrences(raw, "state:["), 3);
    ck_assert_int_eq(count_occurrences(raw, "lock:["), 2);
    assert_contains(raw, "lock:[cache_lock]");
    assert_lacks(raw, "held_by");
    server_stop(&server);
}
