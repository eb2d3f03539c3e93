/* How `stacktap dump` follows a socket to its other end. The target is targets/connected.c. */
#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/dumping.h"
#include "tests/harness/platform.h"

static pid_t start(const char *arguments)
{
    if ((strstr(arguments, "ipv6") || strstr(arguments, "dual")) &&
        run("grep -qw lo /proc/net/if_inet6").status != 0)
        test_skip("there is no IPv6");
    return target_start(test_format("connected %s", arguments)).pid;
}

/* The client may still be connecting when the server is ready. */
static json_t *dump_when(pid_t pid, const char *text)
{
    for (int64_t end = clock_now() + 10 * SECOND;;) {
        json_t *dump = dump_of(pid, "");
        if (strstr(dumped_show(dump), text))
            return dump;
        ck_assert_msg(clock_now() < end, "no '%s' in %s", text, dumped_show(dump));
    }
}

#define WITH "whose other end is with "
#define QUEUED "not yet accepted by "

static const struct {
    const char *arguments, *phrase, *before_peer;
} followed[] = {
    {"unix poll silent", "in " POLL_CALL " on 1", WITH},
    {"ipv4 select silent", "select", WITH},
    {"ipv6 epoll silent", "in " EPOLL_CALL, WITH},
    {"dual poll silent", "in " POLL_CALL " on 1", WITH},
    {"ipv4 woken silent", "in " POLL_CALL " on 4", WITH},
    {"unix send silent", "to send", WITH},
    {"unix poll deaf", "in " POLL_CALL " on 1", QUEUED},
    {"ipv4 recv deaf", "to receive", QUEUED},
    {"dual recv deaf", "to receive", QUEUED},
    {"ipv6 recv full", "to connect", QUEUED},
};

TEST_EACH(a_client_leads_to_its_server, COUNT_OF(followed))
{
    pid_t pid = start(followed[_i].arguments);
    json_t *dump = dump_when(pid, followed[_i].phrase);
    long peer = dumped_number(dumped_thread(dump, "peer"), "tid");
    ck_assert_uint_eq(dumped_count(dump, "processes"), 2);
    ck_assert_int_eq(dumped_number(dump, "causes.0.threads.0"), peer);
    assert_contains(run_ok("stacktap dump %d", pid).out,
                    test_format("%s%ld \"peer\"", followed[_i].before_peer, peer));
}

TEST(a_poll_that_others_can_end_too_has_no_holder)
{
    json_t *dump = dump_when(start("unix mixed silent"), "in " POLL_CALL " on 2");
    ck_assert_uint_eq(dumped_count(dump, "processes"), 1);
}

TEST(an_end_that_many_processes_share_is_named_but_not_followed)
{
    json_t *dump = dump_when(start("unix poll shared"), "in " POLL_CALL " on 1");
    ck_assert_uint_eq(dumped_count(dump, "processes"), 1);
    assert_contains(dumped_show(dump), " and 10 more");
}

static const char *const crossed[] = {"ipv4 recv reading", "unix poll polling"};

TEST_EACH(ends_that_wait_for_each_other_are_a_cycle_and_no_deadlock, COUNT_OF(crossed))
{
    json_t *dump = dump_when(start(crossed[_i]), "\"cycle\"");
    ck_assert_str_eq(dumped_text(dump, "verdict"), "waiting");
}

static const char *const threaded[] = {"ipv4 recv threaded", "unix recv threaded"};

TEST_EACH(an_idle_server_names_its_clients_and_blames_none, COUNT_OF(threaded))
{
    json_t *family = dump_when_waiting(start(threaded[_i]), "", "waiter", "socket");
    json_t *dump = dump_of((pid_t)dumped_number(dumped_thread(family, "peer"), "tid"), "");
    ck_assert_uint_eq(dumped_count(dump, "processes"), 1);
    ck_assert_uint_eq(dumped_count(dump, "causes"), 0);
    assert_contains(dumped_show(dumped_at(dump, "processes.0.threads.1.wait")),
                    "the socket's other end is with process ");
}
