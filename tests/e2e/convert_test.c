#include <stdlib.h>

#include "base/array.h"
#include "tests/harness/go_pprof.h"
#include "tests/harness/recording.h"
#include "tests/harness/stripped.h"

#define RECORD "stacktap record -d 150ms -r 200"

static void unpack_fixture(void)
{
    run_ok("base64 -d %s >old.pb.gz", test_source("tests/fixtures/format-1.pb.gz.base64"));
}

static char *convert(const char *arguments)
{
    return run_ok("stacktap convert %s -o -", arguments).out;
}

static double go_total(const char *arguments)
{
    const char *top = go_pprof(test_format("-top %s", arguments)).out;
    assert_contains(top, "% of ");
    return strtod(strstr(top, "% of ") + strlen("% of "), NULL);
}

TEST(saved_recording_gives_what_record_gave_and_go_agrees)
{
    struct child target = target_start("chains spin");
    run_ok(RECORD " %d --threads --lines -o a.pb.gz -o a.folded -o a.svg", target.pid);
    run_ok("stacktap convert --threads --lines a.pb.gz -o b.pb.gz -o b.folded -o b.svg && "
           "cmp a.pb.gz b.pb.gz && cmp a.folded b.folded && cmp a.svg b.svg");
    char *folded = convert("a.pb.gz");
    ck_assert_str_eq(convert("- <a.pb.gz"), folded);
    ck_assert_str_eq(run_ok("gzip -d <a.pb.gz | stacktap convert - -o -").out, folded);
    ck_assert_double_eq_tol(go_total("-unit=ms a.pb.gz") / 5, stacks_count(folded, "."), 0.51);
    ck_assert_int_eq(stacks_count(convert("a.pb.gz b.pb.gz"), "."), 2 * stacks_count(folded, "."));
    assert_contains(go_pprof("-top a.pb.gz").out, "File: chains");
}

TEST(go_keeps_our_frames_and_shows_cut_stacks)
{
    unpack_fixture();
    struct result traces = go_pprof("-traces old.pb.gz");
    assert_contains(traces.out, "schedule\n");
    assert_contains(traces.out, "(inline)\n             n::f<int>\n             [truncated]\n");
    assert_lacks(traces.out, "#stacktap");
    assert_lacks(traces.err, "symboliz");
    ck_assert_double_eq(go_total("-sample_index=samples old.pb.gz"), 7);
    ck_assert_double_eq(go_total("-unit=ns old.pb.gz"), 93333333);
    go_pprof("-proto -output=rewritten.pb.gz old.pb.gz");
    ck_assert_str_eq(convert("rewritten.pb.gz"), convert("old.pb.gz"));

    run_ok("printf 'main;a 3\\nmain 4\\n' | stacktap convert - -o bare.pb.gz");
    ck_assert_double_eq(go_total("bare.pb.gz"), 7);
}

TEST(profiles_from_go_read_with_the_same_totals)
{
    run_ok("GOCACHE=%s/go-cache go build -o program %s && timeout 60 ./program",
           test_built("tests"), test_source("tests/targets/self_profile.go"));
    char *cpu = convert("--mode cpu --lines cpu.pprof");
    assert_contains(cpu, ";main.burn (self_profile.go:");
    ck_assert_double_eq(stacks_count(cpu, "."), go_total("-sample_index=samples cpu.pprof"));
    char *heap = convert("heap.pprof");
    ck_assert_int_eq(stacks_count(heap, "main.main;main.hoard$"), 1 << 20);
    ck_assert_double_eq(stacks_count(heap, "."), go_total("-unit=B heap.pprof"));
    assert_contains(run("stacktap convert --threads cpu.pprof -o -").err, "needs thread names");
}

static const char *const layouts[] = {"-pie -fPIE", "-no-pie"};

TEST_EACH(profile_from_gperftools_is_named_from_the_files, COUNT_OF(layouts))
{
    test_write_file("app.c", "#include <time.h>\n"
                             "void burn(void) {\n"
                             "    while (clock() < CLOCKS_PER_SEC / 5)\n"
                             "        for (volatile int i = 0; i < 1000000; i++);\n"
                             "}\n"
                             "int main(void) {\n"
                             "    burn();\n"
                             "    return 0;\n"
                             "}\n");
    run_ok("gcc -g %s app.c -o app -Wl,--no-as-needed -lprofiler", layouts[_i]);
    const char *said = run_ok("CPUPROFILE=app.prof timeout 60 ./app").err;
    assert_contains(said, "= ");
    char *folded = convert("--lines --mode cpu app.prof");
    assert_contains(folded, ";main (app.c:7);burn (app.c:4) ");
    ck_assert_int_eq(stacks_count(folded, "."), strtol(strstr(said, "= ") + 2, NULL, 10));

    run_ok("stacktap convert app.prof -o app.pb.gz && rm app");
    ck_assert_str_eq(convert("--lines app.pb.gz"), folded);
    assert_contains(run_ok("stacktap convert app.prof -o -").err, "/app is missing");
    assert_contains(run("head -c 60 app.prof | stacktap convert - -o -").err, "cut short");
}

TEST(debug_dir_names_a_saved_profile_and_spoils_no_name)
{
    stripped_build("");
    struct child target = target_start("bin/app");
    run_ok(RECORD " %d -o bare.pb.gz && mkdir empty", target.pid);
    char *bare = convert("bare.pb.gz");
    assert_lacks(bare, "hidden_wait");
    char *named = convert("bare.pb.gz --debug-dir . --focus hidden_wait");
    assert_contains(named, ";main;hidden_wait;");
    ck_assert_int_eq(stacks_count(named, "."), stacks_count(bare, "."));

    run_ok("rm bin/app && stacktap convert bare.pb.gz --debug-dir . -o named.pb.gz");
    assert_contains(convert("named.pb.gz"), ";main;hidden_wait;");
    ck_assert_str_eq(convert("named.pb.gz --debug-dir empty"), convert("named.pb.gz"));
    ck_assert_str_eq(convert("bare.pb.gz --debug-dir empty"), bare);
}

TEST(filtered_file_holds_no_name_of_what_was_dropped)
{
    test_write_file("in", "main;secret 3\nmain;work 4\n");
    run_ok("stacktap convert in --ignore secret -o out.pb.gz && ! gzip -d <out.pb.gz | grep -q "
           "secret");
    ck_assert_str_eq(convert("out.pb.gz"), "main;work 4\n");
}

static const struct {
    const char *command;
    int status;
    const char *message;
} refusals[] = {
    {"stacktap convert in", 2, "with -o"},
    {"stacktap convert old.pb.gz in --mode cpu -o out.svg", 1, "--mode needs thread states"},
    {"stacktap convert in --thread a -o out.svg", 1, "in has samples without them"},
    {"head -c 200 old.pb.gz >cut && stacktap convert cut -o out.svg", 1,
     "cut: its gzip data is damaged"},
    {"(gzip -d <old.pb.gz; head -c 1M /dev/zero) | gzip >part && cat $(yes part | head -300) >big "
     "&& "
     "stacktap convert big -o out.svg",
     1, "big: it unpacks to over 256 MiB"},
    {"(gzip -d <old.pb.gz; yes '\"' | tr '\\n' '\\0' | head -c 30M) | stacktap convert - -o "
     "out.svg",
     1, "decoding its tables takes over"},
};

TEST_EACH(refusal_names_the_cause_and_writes_nothing, COUNT_OF(refusals))
{
    unpack_fixture();
    test_write_file("in", "main 1\n");
    struct result result = run("%s", refusals[_i].command);
    assert_contains(result.err, refusals[_i].message);
    ck_assert_int_eq(result.status, refusals[_i].status);
    run_ok("test ! -e out.svg");
}
