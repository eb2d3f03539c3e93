/* `stacktap dump CORE`, on real cores of tests/targets/crashes.c. */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/procfs.h>
#include <sys/resource.h>

#include "arch/elf_machine.h"
#include "arch/registers.h"
#include "base/array.h"
#include "base/scope.h"
#include "tests/harness/dumping.h"
#include "tests/harness/platform.h"
#include "tests/harness/require.h"

static bool allow_kernel_cores(void)
{
    const char *pattern = run_ok("cat /proc/sys/kernel/core_pattern").out;
    return strncmp(pattern, "core", 4) == 0 && !strchr(pattern, '/') &&
           setrlimit(RLIMIT_CORE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0;
}

static void require_kernel_cores(void)
{
    if (!allow_kernel_cores())
        test_skip("the kernel does not put whole cores in the current folder");
}

/* Each of these leaves a core called "saved". */
static void crash_under_kernel(const char *command)
{
    require_kernel_cores();
    run_ok("ulimit -s 1024; %s; mv core* saved", command);
}

/* gdb stops at each signal, so one that the program handles must be passed on. */
static void crash_under_gdb(const char *command, bool is_handled)
{
    require_tool("gdb");
    run_ok("DEBUGINFOD_URLS= gdb -nx -batch -ex 'set exec-wrapper prlimit --stack=1048576' "
           "-ex run %s -ex 'gcore saved' --args %s",
           is_handled ? "-ex continue" : "", command);
}

static void crash_somehow(const char *command, bool is_handled)
{
    if (allow_kernel_cores())
        crash_under_kernel(command);
    else
        crash_under_gdb(command, is_handled);
}

static void crash(const char *command)
{
    crash_somehow(command, false);
}

static void take_with_gcore(pid_t pid)
{
    require_tool("gcore");
    run_ok("DEBUGINFOD_URLS= gcore -o taken %d && mv taken.%d saved", pid, pid);
}

static void take_with_signal(struct child *child, int number)
{
    require_kernel_cores();
    ck_assert_int_eq(
        prlimit(child->pid, RLIMIT_CORE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}, NULL), 0);
    kill(child->pid, number);
    ck_assert_ptr_null(fgets((char[8]){0}, 8, child->out));
    child_finish(child);
    run_ok("mv core* saved");
}

static struct child start(const char *mode)
{
    struct child child = child_start("sh -c 'ulimit -s 1024; exec crashes %s'", mode);
    ck_assert_str_eq(child_read_line(&child), "ready");
    return child;
}

static json_t *dump_core(const char *arguments)
{
    static json_t *all;
    all = all ?: json_array();
    json_t *dump = json_loads(run_ok("stacktap dump --json %s", arguments).out, 0, NULL);
    ck_assert_int_eq(json_array_append_new(all, dump), 0);
    return dump;
}

static const char *text_of(const char *arguments)
{
    return run_ok("stacktap dump %s", arguments).out;
}

static void assert_starts(const char *text, const char *start)
{
    ck_assert_msg(strncmp(text, start, strlen(start)) == 0, "not '%s':\n%.2000s", start, text);
}

/* On AArch64 it shows a blocked thread at its call's instruction and we after it, as while it
 * lived. So the first frame is left out there. */
static void assert_stacks_equal_eu_stack(void)
{
    require_tool("eu-stack");
    const char *theirs =
        run_ok("DEBUGINFOD_URLS= eu-stack -q -n 0 --core saved | "
               "awk '/^TID/ { printf \"\\n%%s\", $2 } "
               "/^#/ && substr($1, 2) + 0 >= %d { sub(/0x0*/, \"0x\", $2); printf \" %%s\", $2 } "
               "END { print \"\" }'",
               HAS_LINK_REGISTER)
            .out;
    json_t *threads = dumped_at(dump_core("./saved"), "processes.0.threads");
    ck_assert_int_eq(json_array_size(threads), count_occurrences(theirs, ":"));
    for (size_t i = 0; i < json_array_size(threads); i++) {
        json_t *thread = json_array_get(threads, i);
        SCOPED(pointer_free) char *ours = memory_format("\n%ld:", dumped_number(thread, "tid"));
        for (size_t j = 0, outer = 0; j < dumped_count(thread, "frames"); j++) {
            json_t *frame = json_array_get(dumped_at(thread, "frames"), j);
            if (!json_is_true(dumped_at(frame, "inlined")) && (outer++ || !HAS_LINK_REGISTER))
                memory_append(&ours, " %s", dumped_text(frame, "address"));
        }
        ck_assert_msg(strstr(theirs, test_format("%s\n", ours)), "%.1000s\nis not in%.2000s", ours,
                      theirs);
    }
}

static const struct {
    const char *mode, *start, *part, *handler;
} endings[] = {
    {"segv", "CRASHED with SIGSEGV at address 0x1234000: nothing is mapped", "\" in store (", NULL},
    {"abort", "CRASHED with SIGABRT: the process raised it", "\" in give_up (", NULL},
    {"handler", "CRASHED with SIGABRT: a signal handler raised it", "\" in store (", "give_up"},
    {"raise-again", "CRASHED with SIGSEGV: it was raised again", "\" in store (", "raise_again"},
    {"overflow", "CRASHED with SIGSEGV at address 0x7", ": the stack overflowed\n", NULL},
    {"thread-overflow", "CRASHED with SIGSEGV at address 0x7", ": the stack overflowed\n", NULL},
    {"null-call", "CRASHED with SIGSEGV at address 0x0: a call", "\" in call_nothing (", NULL},
};

TEST_EACH(a_crash_leads_and_has_whole_stacks, COUNT_OF(endings))
{
    crash_somehow(test_format("crashes %s", endings[_i].mode), endings[_i].handler != NULL);
    struct result result = run("stacktap dump ./saved --check");
    ck_assert_int_eq(result.status, 3);
    assert_starts(result.out, endings[_i].start);
    assert_contains(result.out, endings[_i].part);
    if (endings[_i].handler)
        assert_contains(result.out, test_format("), then its handler %s", endings[_i].handler));
    else
        assert_lacks(result.out, ", then ");
    assert_lacks(result.out, "truncated");
    /* eu-stack loses the caller of a null pointer, and AArch64's signal frames. */
    if (strcmp(endings[_i].mode, "null-call") != 0 && !(HAS_LINK_REGISTER && endings[_i].handler))
        assert_stacks_equal_eu_stack();
}

TEST(json_has_the_signal_arguments_and_strings)
{
    crash("crashes segv");
    json_t *dump = dump_core("./saved --args --string constant --string on_heap");
    json_t *process = dumped_at(dump, "processes.0");
    ck_assert_str_eq(dumped_text(dump, "verdict"), "crashed");
    ck_assert_str_eq(dumped_text(dump, "signal.name"), "SIGSEGV");
    ck_assert_str_eq(dumped_text(dump, "signal.address"), "0x1234000");
    ck_assert_int_eq(dumped_number(dump, "signal.tid"), dumped_number(process, "pid"));
    assert_contains(dumped_text(process, "command"), "crashes segv");
    ck_assert_str_eq(dumped_text(process, "strings.constant"), "from the file");
    ck_assert_str_eq(dumped_text(process, "strings.on_heap"), "from the heap");
    assert_contains(dumped_show(dumped_at(process, "threads")), "\\\"a constant\\\"");
}

static const char *outer_functions(json_t *frames)
{
    const char *names = "";
    for (size_t i = 0; i < json_array_size(frames); i++)
        if (!json_is_true(dumped_at(json_array_get(frames, i), "inlined")))
            names = test_format("%s%s;", names, dumped_text(json_array_get(frames, i), "function"));
    return names;
}

static void assert_same_threads(json_t *live, json_t *saved)
{
    static const char *const paths[] = {"tid", "state", "frames", "wait.holders", "wait.timed"};
    ck_assert_str_eq(dumped_text(saved, "verdict"), dumped_text(live, "verdict"));
    ck_assert(json_equal(dumped_at(saved, "deadlocks"), dumped_at(live, "deadlocks")));
    for (size_t i = 0; i < dumped_count(live, "processes.0.threads"); i++) {
        /* The first thread reads a pipe, which only the live dump can follow. */
        if (dumped_number(live, test_format("processes.0.threads.%zu.tid", i)) ==
            dumped_number(live, "processes.0.pid"))
            continue;
        for (size_t j = 0; j < COUNT_OF(paths); j++) {
            const char *path = test_format("processes.0.threads.%zu.%s", i, paths[j]);
            /* Only the core has the link register, and so the line in a leaf's caller. */
            const char *(*show)(json_t *) = HAS_LINK_REGISTER && strcmp(paths[j], "frames") == 0
                                                ? outer_functions
                                                : dumped_show;
            ck_assert_str_eq(show(dumped_at(saved, path)), show(dumped_at(live, path)));
        }
    }
}

static const struct {
    const char *mode, *start;
    int signal; /* or 0 for gcore */
} stuck[] = {
    {"deadlock", "DEADLOCK among 2 threads", 0},
    {"deadlock", "DEADLOCK among 2 threads", SIGABRT},
    {"abandoned", "ABANDONED", SIGABRT},
    {"healthy", "WAITING", 0},
};

TEST_EACH(a_core_gives_the_same_answer_as_the_live_process, COUNT_OF(stuck))
{
    struct child child = start(stuck[_i].mode);
    json_t *live = dump_when_waiting(child.pid, "", "crashes", "pipe");
    if (stuck[_i].signal)
        take_with_signal(&child, stuck[_i].signal);
    else
        take_with_gcore(child.pid);
    assert_same_threads(live, dump_core("./saved"));
    const char *text = text_of("./saved");
    assert_starts(text, stuck[_i].start);
    assert_contains(text, "waits to read from descriptor 0");
    ck_assert_int_eq(strstr(text, "ended by SIGABRT") != NULL, stuck[_i].signal != 0);
    assert_stacks_equal_eu_stack();
}

TEST(a_lock_held_across_fork_is_not_abandoned)
{
    crash_under_kernel("crashes forked");
    const char *text = text_of("./saved --check");
    assert_starts(text, "RUNNING");
    assert_contains(text, "if it was taken before a fork");
}

/* As if the holder had unlocked it between the stops of the two threads. */
TEST(a_waiter_whose_lock_was_released_is_not_deadlocked)
{
    struct child child = start("deadlock");
    require_tool("gdb");
    run_ok("DEBUGINFOD_URLS= gdb -nx -batch -p %d -ex 'set var first_lock.__data.__lock = 1' "
           "-ex 'gcore saved'",
           child.pid);
    assert_starts(text_of("./saved"), "WAITING");
}

TEST(calls_that_were_resumed_after_a_stop_are_recognised)
{
    struct child child = start("healthy");
    run_ok("kill -STOP %d; while grep -q ') [^T]' /proc/%d/task/*/stat; do :; done; "
           "kill -CONT %d; while grep -q ') [^S]' /proc/%d/task/*/stat; do :; done",
           child.pid, child.pid, child.pid, child.pid);
    take_with_signal(&child, SIGABRT);
    const char *text = text_of("./saved");
    assert_contains(text, test_format("waits for mutex first_lock, held by %d", child.pid));
    assert_contains(text, "waits in a sleep of 16.7 min");
    assert_contains(text, "waits in poll");
}

TEST(gcore_from_outside_a_pid_namespace_still_has_the_holders)
{
    require_root();
    if (run("unshare --pid --fork --mount-proc true").status != 0)
        test_skip("no PID namespace can be made");
    struct child child = child_start("unshare --pid --kill-child --mount-proc crashes deadlock");
    ck_assert_str_eq(child_read_line(&child), "ready");
    take_with_gcore((pid_t)strtol(run_ok("pgrep -P %d", child.pid).out, NULL, 10));
    assert_starts(text_of("./saved"), "DEADLOCK among 2 threads");
}

TEST(a_running_thread_is_unwound_through_the_vdso)
{
    for (int attempt = 0;; attempt++) {
        struct child child = start("clock");
        while (!strstr(text_of(test_format("%d", child.pid)), "read_clock"))
            continue;
        take_with_signal(&child, SIGABRT);
        const char *text = text_of("./saved");
        assert_lacks(text, "truncated");
        assert_contains(text, "read_clock");
        if (strstr(text, VDSO_FRAME))
            break;
        ck_assert_int_lt(attempt, 20);
    }
    /* On AArch64, eu-stack goes astray in the vDSO. */
    if (MACHINE_ELF == EM_X86_64)
        assert_stacks_equal_eu_stack();
}

TEST(a_compressed_core_gives_the_same_answer)
{
    require_tool("zstd");
    crash_under_kernel("crashes full");
    run_ok("zstd -q -1 <saved >saved.zst");
    json_t *plain = dump_core("./saved --args --string on_heap");
    json_t *packed = dump_core("./saved.zst --args --string on_heap");
    ck_assert_str_eq(dumped_text(packed, "processes.0.strings.on_heap"), "far into the heap");
    ck_assert(json_equal(dumped_at(plain, "processes"), dumped_at(packed, "processes")));
    ck_assert(json_is_false(dumped_at(packed, "core.cut")));
    run_ok("head -c -2000 saved.zst >cut.zst");
    assert_contains(text_of("./cut.zst"), "The core is cut short");
}

TEST(a_cut_core_gives_what_it_has)
{
    crash_under_kernel("crashes thread-overflow");
    run_ok("head -c -150000 saved >late; head -c 3000000 saved >early; head -c 100 saved >head");
    const char *text = text_of("./early");
    assert_starts(text, "CRASHED with SIGSEGV");
    assert_contains(text, "The core is cut short");
    assert_contains(text, "\n    recurse ");
    assert_contains(text, "libc.so.6 is not used, as the core lacks its build id");
    assert_lacks(text, "nanosleep");
    assert_lacks(text, "syscall_cancel");
    text = text_of("./early --sysroot /");
    assert_contains(text, "libc.so.6 is used unchecked");
    ck_assert_msg(strstr(text, "nanosleep") || strstr(text, "syscall_cancel"), "%.3000s", text);
    text = text_of("./late");
    assert_contains(text, "The core is cut short");
    assert_contains(text, "sleep_long");
    assert_contains(run("stacktap dump ./head").err, "cut short within its headers");
}

TEST_EACH(a_changed_or_missing_program_is_named_and_never_used, 2)
{
    run_ok("cp %s app", test_built("targets/crashes"));
    if (_i)
        run_ok("objcopy -R .note.gnu.build-id app");
    crash("./app segv");
    run_ok("mkdir -p \"root$PWD\" && mv app moved && cp moved \"root$PWD/app\"");
    const char *text = text_of("./saved");
    assert_contains(text, "/app is missing");
    assert_contains(text, "--exe FILE, --sysroot DIR");
    assert_contains(text, " in app+0x");

    run_ok("cp %s app", test_built("targets/locking"));
    text = text_of("./saved");
    assert_contains(text, "/app has changed");
    assert_contains(text, " in app+0x");
    struct result wrong = run("stacktap dump ./saved --exe app");
    ck_assert_int_eq(wrong.status, 1);
    assert_contains(wrong.err, "app is not its program");

    assert_contains(text_of("./saved --exe moved"), " in store (");
    text = text_of("./saved --sysroot root");
    assert_contains(text, " in store (");
    assert_lacks(text, "has changed");
}

TEST(debuginfod_supplies_a_missing_program)
{
    require_tool("debuginfod-find");
    run_ok("cp %s app", test_built("targets/crashes"));
    crash("./app segv");
    run_ok("id=$(readelf -n app | sed -n 's/.*Build ID: //p'); mkdir -p server/buildid/$id; "
           "mv app server/buildid/$id/executable");
    assert_contains(run_ok("DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/cache "
                           "stacktap dump ./saved --debuginfod")
                        .out,
                    "\n    main ");
}

TEST(a_large_core_is_not_read_whole)
{
    crash_under_kernel("crashes sparse");
    /* A process's counters include the children that it has waited for. */
    const char *counters = run_ok("stacktap dump ./saved >text; grep rchar /proc/$$/io").out;
    assert_contains(test_read_file("text"), " in store (");
    ck_assert_int_gt(dumped_number(dump_core("./saved"), "core.bytes"), 4L << 30);
    ck_assert_int_lt(strtol(counters + strlen("rchar:"), NULL, 10), 100 << 20);
}

/* The kernel does that from 65,535 segments on, which few machines allow. */
TEST(a_core_whose_header_does_not_count_its_segments_is_read)
{
    crash_under_kernel("crashes segv");
    json_t *before = dump_core("./saved");
    SCOPED(fd_close) int fd = open("saved", O_WRONLY | O_CLOEXEC);
    ck_assert_int_eq(pwrite(fd, &(uint16_t){PN_XNUM}, 2, offsetof(Elf64_Ehdr, e_phnum)), 2);
    ck_assert(
        json_equal(dumped_at(dump_core("./saved"), "processes"), dumped_at(before, "processes")));
}

TEST(a_program_with_no_build_id_is_unchecked_and_may_be_unstripped)
{
    /* The second objcopy clears the header of the emptied segment, as strip would. */
    run_ok("objcopy -R .note.gnu.build-id %s whole && objcopy whole && strip -o app whole",
           test_built("targets/crashes"));
    crash("./app segv");
    assert_contains(text_of("./saved"), "/app is used unchecked");
    ck_assert_str_eq(dumped_text(dump_core("./saved"), "core.files.0.state"), "trusted");
    assert_contains(text_of("./saved --exe whole"), " in store (");
}

/* A core of one thread and two mapped files, of which the first has a long path. */
static void write_bare_core(int signal)
{
    struct note {
        Elf64_Nhdr header;
        char owner[8];
    };
    struct __attribute__((packed)) {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        struct note thread_note;
        struct elf_prstatus thread;
        struct note files_note;
        uint64_t rows[8];
        char long_path[3 * PATH_MAX], short_path[8];
    } core = {
        {{ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         ET_CORE,
         MACHINE_ELF,
         EV_CURRENT,
         .e_phoff = sizeof core.header,
         .e_phentsize = sizeof core.segment,
         .e_phnum = 1},
        {PT_NOTE, .p_offset = sizeof core.header + sizeof core.segment,
         .p_filesz = sizeof core - sizeof core.header - sizeof core.segment},
        {{5, sizeof core.thread, NT_PRSTATUS}, "CORE"},
        {.pr_cursig = (short)signal, .pr_pid = 100},
        {{5, sizeof core.rows + sizeof core.long_path + sizeof core.short_path, NT_FILE}, "CORE"},
        {2, 4096, 0x400000, 0x401000, 0, 0x500000, 0x501000, 0},
        .short_path = "/second",
    };
#ifdef __x86_64__
    core.thread.pr_reg[offsetof(struct user_regs_struct, cs) / 8] = 0x33;
#endif
    memset(core.long_path, 'a', sizeof core.long_path - 1);
    SCOPED(fd_close) int fd = creat("saved", 0600);
    ck_assert_int_eq(write(fd, &core, sizeof core), sizeof core);
}

TEST(a_long_path_is_cut)
{
    write_bare_core(SIGSEGV);
    json_t *dump = dump_core("./saved");
    ck_assert_int_eq(strlen(dumped_text(dump, "core.files.0.path")), PATH_MAX - 1);
    ck_assert_str_eq(dumped_text(dump, "core.files.1.path"), "/second");
}

TEST(only_a_signal_that_dumps_core_is_a_crash)
{
    write_bare_core(SIGXCPU);
    assert_starts(text_of("./saved"), "CRASHED with SIGXCPU");
    write_bare_core(SIGSTOP);
    assert_lacks(text_of("./saved --check"), "SIGSTOP");
}

TEST(a_cut_core_does_not_deny_a_deadlock)
{
    struct child child = start("deadlock");
    take_with_signal(&child, SIGABRT);
    /* Only the notes are left. */
    run_ok("truncate -s $(($(readelf -lW saved | awk '/LOAD/ { print $2; exit }'))) saved");
    const char *text = text_of("./saved");
    assert_starts(text, "CANNOT TELL whether there is a deadlock: the core is cut short\n");
    assert_lacks(text, "no deadlock found");
}

TEST(mapped_data_files_are_not_taken_for_code)
{
    run_ok("seq 1000 >table");
    take_with_gcore(start("mapped").pid);
    const char *files = dumped_show(dumped_at(dump_core("./saved"), "core.files"));
    assert_contains(files, "/crashes");
    assert_lacks(files, "/table");
}

TEST(waits_for_clients_are_known_by_their_calls)
{
    take_with_gcore(start("server").pid);
    const char *text = text_of("./saved");
    assert_contains(text, "waits for a connection on descriptor ");
    assert_contains(text, "waits to receive on descriptor ");
}

TEST(a_process_comes_before_a_core_of_its_name)
{
    const char *name = test_format("twin%d", getpid());
    write_bare_core(SIGSEGV);
    run_ok("mv saved %s; mkdir bin; cp %s bin/%s", name, test_built("targets/crashes"), name);
    assert_starts(text_of(name), "CRASHED");
    struct child child = child_start("bin/%s healthy", name);
    ck_assert_str_eq(child_read_line(&child), "ready");
    ck_assert_int_eq(dumped_number(dump_core(name), "processes.0.pid"), child.pid);
    assert_starts(text_of(test_format("./%s", name)), "CRASHED");
}

TEST(what_is_not_a_usable_core_is_refused)
{
    static const char *const cases[][2] = {
        {"./absent", "cannot open ./absent"},
        {"./empty", "it is empty"},
        {"./text", "not a core file"},
        {"/bin/sh", "a program or a library"},
        {"/dev/null", "not a regular file"},
        {"not-a-core", "no such process"},
        {"-p narrow-core", "no such process"},
        {"./text.gz", "gzip -d"},
        {"narrow-core", "32-bit"},
        {"foreign-core", "another architecture"},
        {"narrow-core foreign-core", "one core file at a time"},
        {"narrow-core 1", "together with processes"},
        {"narrow-core --watch 1s", "--watch is for live processes"},
        {"narrow-core --children", "--children is for live processes"},
        {"narrow-core --exe absent", "--exe: cannot open"},
        {"narrow-core --sysroot absent", "--sysroot: cannot open"},
        {"not-a-core --exe text", "--exe is for core files"},
    };
    run_ok("touch empty; seq 100 >text; gzip -k text; cp text not-a-core");
    for (int is_narrow = 0; is_narrow < 2; is_narrow++) {
        Elf64_Ehdr header = {
            {ELFMAG0, 'E', 'L', 'F', is_narrow ? ELFCLASS32 : ELFCLASS64, ELFDATA2LSB},
            ET_CORE,
            .e_machine = is_narrow ? EM_386 : EM_AARCH64};
        SCOPED(fd_close) int fd = creat(is_narrow ? "narrow-core" : "foreign-core", 0600);
        ck_assert_int_eq(write(fd, &header, sizeof header), sizeof header);
    }
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct result result = run("stacktap dump %s", cases[i][0]);
        ck_assert_int_ne(result.status, 0);
        assert_contains(result.err, cases[i][1]);
    }
}
