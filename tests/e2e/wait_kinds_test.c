#include <signal.h>
#include <stdlib.h>

#include "base/array.h"
#include "tests/harness/recording.h"

static const char *record(pid_t pid, const char *options)
{
    return run_ok("stacktap record %d -d 0.3 -r 200 -o out.svg %s", pid, options).err;
}

/* The percentage that follows `kind`, on the line that follows `heading`. */
static long share_of(const char *text, const char *heading, const char *kind)
{
    assert_contains(text, heading);
    const char *start = strstr(text, heading);
    const char *line = test_format("%.*s", (int)strcspn(start, "\n"), start);
    assert_contains(line, kind);
    return strtol(strstr(line, kind) + strlen(kind), NULL, 10);
}

TEST_EACH(waiting_time_is_split_by_kind_in_the_summary_and_the_picture, 2)
{
    struct child target = target_start("idlers");
    const char *summary = record(target.pid, _i ? "--stop all --mode wait" : "");
    ck_assert_int_le(labs(share_of(summary, "by kind:", "mutex") - 25), 4);
    const char *svg = test_read_file("out.svg");
    ck_assert_int_le(labs(share_of(svg, "waiting 100.0% (", "mutex") - 25), 4);
    ck_assert_int_eq(share_of(svg, "<title>main (", "Waits: pipe"), 100);

    static const char *const kinds[] = {"rwlock", "condition", "poll", "sleep", "signal"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        assert_contains(svg, test_format("Waits: %s 100%%", kinds[i]));
}

TEST(a_stopped_process_waits_as_stopped_whatever_its_calls)
{
    struct child target = target_start("idlers");
    kill(target.pid, SIGSTOP);
    ck_assert_int_ge(share_of(record(target.pid, ""), "by kind:", "stopped"), 90);
}
