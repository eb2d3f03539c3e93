#include "base/duration.h"
#include "tests/harness/dumping.h"

/* The lines before the stacks, once they hold `wanted`: the workers may still be on their way. */
static const char *headline_with(pid_t pid, const char *wanted)
{
    for (int64_t deadline = clock_now() + 20 * SECOND;;) {
        char *text = run_ok("stacktap dump %d --children | sed '/^$/Q'", pid).out;
        if (strstr(text, wanted))
            return text;
        ck_assert_msg(clock_now() < deadline, "no \"%s\" in:\n%s", wanted, text);
    }
}

static const struct {
    const char *arguments, *rest, *crowd;
} pile_ups[] = {
    {"threads 8 5", "the rest: 8 waiting for input, 13 in other waits", "5 threads"},
    {"threads 8 5 busy", "the rest: 1 running, 8 waiting for input, 12 in", "5 threads"},
    {"processes 8 5", "the rest: 8 waiting for input, 13 in other waits", "5 processes"},
};

TEST_EACH(a_pile_up_leads_the_dump_though_idle_pools_are_larger, 3)
{
    pid_t pid = target_start(test_format("request_pool %s", pile_ups[_i].arguments)).pid;
    const char *start = test_format(
        "PILE-UP: 5 of 26 threads wait in the middle of their work\n  %s ", pile_ups[_i].crowd);
    headline_with(pid, start);
    const char *text = headline_with(pid, pile_ups[_i].rest);
    assert_contains(text, "in lock_row < update_row < execute\n");
    ck_assert_str_eq(dumped_text(dump_of(pid, "--children"), "pile_up.0.function"), "lock_row");
}

TEST_EACH(an_idle_server_raises_no_alarm, 2)
{
    pid_t pid = target_start(test_format("request_pool %s 8 0", _i ? "processes" : "threads")).pid;
    headline_with(pid, _i ? "12 processes" : "12 threads");
    const char *text = headline_with(pid, _i ? "8 processes" : "8 threads");
    assert_contains(text, "in read_request");
    assert_lacks(text, "PILE-UP");
    ck_assert_uint_eq(dumped_count(dump_of(pid, "--children"), "pile_up"), 0);
}

static const struct {
    const char *shape, *crowd, *alarm;
} shapes[] = {
    {"roles", "5 threads", NULL},
    {"prefork", "5 processes", NULL},
    {"hang", "5 threads", "Root cause of 5 threads"},
};

TEST_EACH(only_a_holder_that_is_at_work_is_a_root_cause, 3)
{
    pid_t pid = target_start(test_format("request_pool shape %s", shapes[_i].shape)).pid;
    const char *text = "";
    for (int64_t deadline = clock_now() + 20 * SECOND;
         !strstr(text, shapes[_i].crowd) || strstr(text, "running");) {
        ck_assert_msg(clock_now() < deadline, "%s", text);
        text = run_ok("stacktap dump %d --children", pid).out;
    }
    assert_lacks(text, "PILE-UP");
    if (shapes[_i].alarm)
        assert_contains(text, shapes[_i].alarm);
    else
        assert_lacks(text, "Root cause");
}

TEST(a_scripts_line_breaks_are_spaces_in_its_command)
{
    pid_t pid = target_start("slow_service spin 'a\n\tb'").pid;
    assert_contains(run("stacktap dump %d", pid).out, "slow_service spin a  b\n");
    assert_contains(run_ok("stacktap record %d -d 50ms -o a.pb.gz -o a.svg", pid).err,
                    "slow_service spin a  b)");
    assert_contains(run_ok("stacktap report a.pb.gz").out, "slow_service spin a  b\n");
    assert_contains(test_read_file("a.svg"), "slow_service spin a  b</title>");
}
