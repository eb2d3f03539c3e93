/* Other tools' profiles keep their units. */
#include "base/array.h"
#include "tests/harness/go_pprof.h"
#include "tests/harness/require.h"

static void assert_fails(const char *arguments, const char *message)
{
    struct result result = run("stacktap %s", arguments);
    assert_contains(result.err, message);
    ck_assert_int_eq(result.status, 1);
}

static void check_outputs(void)
{
    assert_contains(run_ok("stacktap report mutex.pprof").out, "ms of delay");
    assert_contains(run_ok("stacktap report mutex.pprof --event contentions").out, " contentions");
    assert_contains(run_ok("stacktap report goroutine.pprof --json").out,
                    "\"unit\": \"count\", \"quantity\": \"goroutine\"");
    const char *svg = run_ok("stacktap flamegraph heap.pprof --focus hoard").out;
    assert_contains(svg, "<title>main.hoard (3.0 MiB, 100.00%)");
    assert_contains(svg, "3.0 MiB of inuse_space");
    assert_contains(run_ok("stacktap flamegraph heap.pprof --focus hoard --countname B").out,
                    "(3145728 B,");
    assert_contains(run_ok("stacktap convert heap.pprof --format speedscope -o -").out,
                    "\"unit\":\"bytes\"");
    assert_contains(run_ok("stacktap convert mutex.pprof --format callgrind -o -").out,
                    "events: nanoseconds_of_delay");
}

static void check_saved_again(void)
{
    run_ok("stacktap convert mutex.pprof -o again.pb.gz");
    ck_assert_str_eq(run_ok("stacktap report again.pb.gz --json").out,
                     run_ok("stacktap report mutex.pprof --json").out);
    const char *theirs = strstr(go_pprof("-top mutex.pprof").out, "Showing");
    const char *ours = go_pprof("-top again.pb.gz").out;
    assert_contains(ours, "Type: delay");
    assert_contains(ours, test_format("%.*s", (int)strcspn(theirs, "\n"), theirs));
}

static void check_mixing(void)
{
    assert_contains(run_ok("stacktap report heap.pprof heap.pprof --focus hoard").out,
                    "6.0 MiB of inuse_space");
    assert_contains(run_ok("stacktap diff mutex.pprof again.pb.gz --json").out,
                    "\"unit\": \"nanoseconds\"");
    assert_fails("diff mutex.pprof heap.pprof",
                 "cannot compare nanoseconds of delay (mutex.pprof) with bytes of inuse_space");
    assert_fails("report mutex.pprof heap.pprof", "cannot merge heap.pprof, which has bytes");
    assert_fails("report mutex.pprof --event space", "it has contentions, delay");
    run_ok("stacktap convert heap.pprof -o heap.folded");
    assert_fails("report heap.pprof heap.folded", "which has plain counts");
    assert_fails("report heap.folded --event x", "is neither");
    assert_contains(run_ok("stacktap diff heap.folded heap.pprof").err, "are taken as bytes");
}

TEST(profiles_from_go_keep_their_units_and_do_not_mix)
{
    require_tool("go");
    run_ok("GOCACHE=%s/go-cache go build -o program %s && timeout 60 ./program",
           test_built("tests"), test_source("tests/sources/contention.go"));
    check_outputs();
    check_saved_again();
    check_mixing();
    assert_fails("report mutex.txt", "Go's text profiles");
    assert_fails("report heap.txt", "Go's text profiles");
    assert_fails("report goroutine.txt", "Go's text profiles");
}

TEST(cpu_time_from_perf_goes_with_a_recordings_time_and_cycles_do_not)
{
    run_ok("base64 -d %s >own", test_source("tests/fixtures/format-2.pb.gz.base64"));
    test_write_file("clock", "a 1 1.000000: 3000000000 cpu-clock: 4010 from_perf (/a)\n");
    test_write_file("cycles", "a 1 1.000000: 30 cycles: 4010 f (/a)\n");
    assert_contains(run_ok("stacktap diff own clock").out, "3.0 s of thread time");
    ck_assert_str_eq(run_ok("stacktap convert own clock --focus from_perf -o both.pb.gz").err, "");
    assert_contains(run_ok("stacktap diff clock both.pb.gz").out, "+0.000 s  from_perf");
    assert_fails("diff own cycles", "cannot compare cycles (cycles) with time (own)");
    assert_fails("report clock cycles", "cannot merge");
}
