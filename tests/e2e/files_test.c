/* Binaries that change, hide or have odd names. Even cases run as root, odd ones as a user. */
#include <signal.h>
#include <unistd.h>

#include "base/array.h"
#include "sampler/naming.h"
#include "sampler/sampler.h"
#include "target/loaded_image.h"
#include "tests/harness/life_events.h"

static enum way way_of(int test_case)
{
    return test_case % 2 ? WAY_USER : WAY_DEFAULT;
}

/* NAME.so, whose stack is enter;NAME_exported;NAME_hidden. All have the same layout. */
static void build_library(const char *name, const char *flags)
{
    test_write_file("library.c", "static int HIDDEN(int (*host)(void)) { return host(); }\n"
                                 "int EXPORTED(int (*host)(void)) { return HIDDEN(host); }\n"
                                 "int enter(int (*host)(void)) { return EXPORTED(host); }\n");
    run_ok("cc -shared -fPIC -fomit-frame-pointer -Wl,--build-id -DHIDDEN=%s_hidden "
           "-DEXPORTED=%s_exported %s -o %s.so library.c",
           name, name, flags, name);
}

static struct child start_host(enum way way, const char *arguments)
{
    return target_start(
        test_format("%s %s", life_events_program(way, "targets/plugins"), arguments));
}

static char *record_briefly(enum way way, pid_t pid)
{
    return life_events_recording_of(way, pid, "-d 50ms");
}

static void assert_has_stack(const char *folded, const char *pattern)
{
    ck_assert_msg(stacks_count(folded, pattern), "no '%s' in:\n%.3000s", pattern, folded);
}

static const char whole_old_stack[] = "^_start;.*;main;enter;old_exported;old_hidden;host;";

/* The recorder's own descriptors show when it has met a file; it has then read the sleeper too. */
static void await_opening(const struct child *recorder, const char *name)
{
    run_ok("until ls -l /proc/%d/fd | grep -q '%s'; do :; done", recorder->pid, name);
}

static const char *const replacements[] = {
    "rm old.so plugins",
    "mv new.so old.so; cp /bin/true other; mv other plugins",
};

TEST_EACH(files_replaced_before_the_run_keep_their_callers_and_never_take_new_names, 4)
{
    build_library("old", "");
    build_library("new", "");
    struct child host = start_host(way_of(_i), "./old.so");
    run_ok("%s", replacements[_i / 2]);
    char *folded = record_briefly(way_of(_i), host.pid);
    /* Only root can open the deleted library, and memory holds only the exported names. */
    assert_has_stack(folded,
                     way_of(_i) == WAY_DEFAULT && geteuid() == 0
                         ? whole_old_stack
                         : "^_start;.*;main;enter;old_exported;old\\.so\\+0x[0-9a-f]+;host;");
    assert_lacks(folded, "new_");
}

TEST_EACH(a_deleted_library_is_rebuilt_from_any_linkers_layout, 4)
{
    static const char *const flags[] = {"-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold",
                                        "-Wl,-z,noseparate-code,--hash-style=sysv"};
    if (run("cc %s -Wl,--version", flags[_i]).status != 0)
        test_skip("that linker is not installed");
    build_library("old", flags[_i]);
    struct child host = start_host(WAY_USER, "./old.so");
    unlink("old.so");
    assert_has_stack(record_briefly(WAY_USER, host.pid),
                     "^_start;.*;main;enter;old_exported;[^;]+;host;");
}

TEST(a_deleted_library_too_large_to_rebuild_cuts_the_stack)
{
    build_library("old", "-Wl,-z,max-page-size=0x4000000");
    struct child host = start_host(WAY_USER, "./old.so");
    unlink("old.so");
    assert_has_stack(record_briefly(WAY_USER, host.pid),
                     "^\\[truncated\\];old\\.so\\+0x[0-9a-f]+;host;");
}

TEST(a_rebuilt_library_has_its_build_id)
{
    build_library("old", "-Wl,--build-id=0x0123456789abcdef");
    struct child host = start_host(WAY_DEFAULT, "./old.so");
    uint64_t header = strtoull(run_ok("grep old.so /proc/%d/maps", host.pid).out, NULL, 16);
    struct module *module =
        loaded_image_rebuild((struct remote){host.pid, .mem_fd = -1}, header, "old.so");
    ck_assert_str_eq(module_build_id(module), "0123456789abcdef");
    module_release(module);
}

TEST_EACH(files_replaced_during_the_run_keep_all_their_names, 4)
{
    build_library("old", "");
    build_library("new", "");
    struct child host = start_host(way_of(_i), "./old.so");
    struct child recorder = life_events_record(way_of(_i), host.pid, "");
    await_opening(&recorder, "old.so");
    run_ok("%s", replacements[_i / 2]);
    kill(recorder.pid, SIGINT);
    assert_has_stack(recording_finish(&recorder), whole_old_stack);
}

TEST_EACH(a_library_written_over_in_place_never_lends_its_new_names, 4)
{
    bool is_before = _i / 2;
    build_library("old", "");
    build_library("new", "");
    struct child host = start_host(way_of(_i), "./old.so");
    if (is_before)
        run_ok("cp new.so old.so");
    struct child recorder = life_events_record(way_of(_i), host.pid, "");
    await_opening(&recorder, "old.so");
    if (!is_before)
        run_ok("cp new.so old.so");
    kill(recorder.pid, SIGINT);
    char *folded = recording_finish(&recorder);
    assert_has_stack(folded, "old\\.so\\+0x[0-9a-f]+;host;");
    assert_lacks(folded, "new_");
    if (!is_before)
        assert_contains(test_read_file(recorder.err_path), "old.so was written over");
}

TEST_EACH(a_library_that_is_only_touched_keeps_its_names, 2)
{
    build_library("old", "");
    struct child host = start_host(way_of(_i), "./old.so");
    struct child recorder = life_events_record(way_of(_i), host.pid, "");
    await_opening(&recorder, "old.so");
    run_ok("touch -d tomorrow old.so");
    kill(recorder.pid, SIGINT);
    assert_has_stack(recording_finish(&recorder), whole_old_stack);
}

TEST_EACH(dlopen_dlclose_and_execve_give_each_library_its_own_names, 2)
{
    static const char *const names[] = {"old", "new", "end"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        build_library(names[i], "");
    struct child host = start_host(way_of(_i), "./old.so ./new.so ./plugins ./end.so");
    struct child recorder = life_events_record(way_of(_i), host.pid, "-r 500");
    const char *places[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (i) {
            target_nudge(&host);
            ck_assert_str_eq(child_read_line(&host), "ready");
        }
        places[i] = run_ok("grep -m1 %s.so /proc/%d/maps | cut -d- -f1", names[i], host.pid).out;
        await_opening(&recorder, test_format("%s.so", names[i]));
        record_briefly(way_of(_i), host.pid);
    }
    ck_assert_str_eq(places[0], places[1]);
    kill(recorder.pid, SIGINT);
    char *folded = recording_finish(&recorder);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_has_stack(
            folded, test_format(";main;enter;%s_exported;%s_hidden;host;", names[i], names[i]));
}

TEST_EACH(odd_characters_in_a_path_cost_nothing, 4)
{
    static const char *const cases[][2] = {
        {"a b;c\nd\\012\xff.so", ";a b:c\uFFFDd\\012\uFFFD.so+0x"},
        {"old.so (deleted)", ";old.so (deleted)+0x"},
    };
    build_library("old", "-s");
    ck_assert_int_eq(rename("old.so", cases[_i / 2][0]), 0);
    build_library("new", "");
    ck_assert_int_eq(rename("new.so", "old.so"), 0);
    struct child host = start_host(way_of(_i), test_format("'./%s'", cases[_i / 2][0]));
    char *folded = record_briefly(way_of(_i), host.pid);
    assert_has_stack(folded, "^_start;.*;main;enter;old_exported;[^;]+;host;");
    assert_contains(folded, cases[_i / 2][1]);
}

TEST_EACH(a_target_in_namespaces_or_a_chroot_is_named_from_its_own_files, 4)
{
    if (geteuid() != 0 || run("unshare -mpf true").status != 0)
        test_skip("making namespaces and chroots needs root");
    enum way way = way_of(_i);
    bool is_chroot = _i / 2;
    build_library("old", "");
    build_library("new", "");
    const char *program = life_events_program(way, "targets/plugins");
    /* At the library's path we see another one. */
    run_ok("mkdir -p jail/$PWD/lib lib; cp new.so lib/it.so; cp old.so jail/$PWD/lib/it.so; "
           "cp plugins jail; cp --parents $(ldd plugins | grep -o '/[^ ]*') jail");
    struct child host = target_start(
        is_chroot
            ? test_format("chroot %s jail /plugins $PWD/lib/it.so",
                          way == WAY_USER ? "--userspec 65534:65534" : "")
            : test_format("unshare -mpf sh -c 'mount --bind jail/$PWD/lib lib; exec %s lib/it.so'",
                          program));
    pid_t pid = is_chroot
                    ? host.pid
                    : (pid_t)strtol(run_ok("cat /proc/%d/task/*/children", host.pid).out, NULL, 10);
    assert_has_stack(record_briefly(way, pid), whole_old_stack);
}

TEST(names_lost_for_want_of_descriptors_come_with_a_warning)
{
    build_library("old", "");
    run_ok("for i in $(seq 40); do cp old.so copy$i.so; done");
    struct child host = target_start("env LD_PRELOAD=\"$(echo ./copy*.so)\" plugins ./old.so");
    struct result result =
        run_ok("ulimit -n 40; ASAN_OPTIONS=detect_leaks=0 stacktap record %d -d 50ms -o out.folded",
               host.pid);
    assert_contains(result.err, "raise the limit with 'ulimit -n'");
    assert_has_stack(test_read_file("out.folded"), ";host;");
}

static void sample_for_a_tick(struct sampler *sampler)
{
    struct error error;
    int64_t before = sampler_ticks(sampler);
    ck_assert(sampler_start(sampler, &error));
    while (sampler_ticks(sampler) == before)
        usleep(1000);
    sampler_stop(sampler);
}

static struct sampler *sampler_of(pid_t pid, bool kernel)
{
    struct error error;
    struct sampler_options options = {.rate = 500, .budget = 1, .kernel = kernel};
    struct sampler *sampler = sampler_create(&options, &error);
    if (!sampler && kernel)
        test_skip(error.message);
    ck_assert_msg(sampler && sampler_add(sampler, pid, NULL, &error), "%s", error.message);
    return sampler;
}

TEST(a_file_is_closed_once_no_process_or_tally_uses_it)
{
    build_library("old", "");
    struct child host = start_host(WAY_DEFAULT, "./old.so");
    OWNED(sampler) *sampler = sampler_of(host.pid, false);
    sample_for_a_tick(sampler);
    stack_counts_destroy(sampler_take(sampler));
    assert_contains(run("ls -l /proc/%d/fd", getpid()).out, "old.so");
    sampler_remove_all(sampler);
    stack_counts_destroy(sampler_take(sampler));
    assert_lacks(run("ls -l /proc/%d/fd", getpid()).out, "old.so");
}

TEST(a_sleepers_kernel_frames_carry_over_to_the_next_tally)
{
    struct child target = target_start("sh -c 'echo ready; read line'");
    life_events_await_state(target.pid, 'S');
    OWNED(sampler) *sampler = sampler_of(target.pid, true);
    for (int take = 0; take < 2; take++) {
        sample_for_a_tick(sampler);
        OWNED(stack_counts) *counts = sampler_take(sampler);
        OWNED(profile) *profile = naming_name_counts(counts, NULL, NULL);
        uint32_t leaf = profile_stack(profile, profile->samples[0].stack).locations[0];
        ck_assert_int_eq(profile->mappings[profile->locations[leaf].mapping].kind, CODE_KERNEL);
        uint32_t function = profile_lines(profile, leaf).lines[0].function;
        assert_contains(
            test_read_file(test_format("/proc/%d/stack", target.pid)),
            test_format("] %s+", profile_string(profile, profile->functions[function].name)));
    }
}

TEST(kernel_frames_follow_the_call_that_blocked)
{
    if (run("cat /proc/self/stack").status != 0)
        test_skip("kernel stacks cannot be read here");
    build_library("old", "");
    struct child host = start_host(WAY_DEFAULT, "./old.so");
    assert_has_stack(recording_of(host.pid, "-d 50ms --kernel"),
                     ";host;.*read;entry_SYSCALL[^;]*_\\[k\\];.*pipe_read_\\[k\\]");
}

TEST(kernel_frames_are_refused_to_a_user_before_the_command_runs)
{
    struct result result = run("%s --kernel -- touch ran", life_events_recorder(WAY_USER));
    ck_assert_int_ne(result.status, 0);
    assert_contains(result.err, "--kernel needs");
    ck_assert_int_ne(access("ran", F_OK), 0);
}
