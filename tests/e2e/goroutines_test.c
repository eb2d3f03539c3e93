/* Goroutines in dumps and recordings, of programs built by whichever `go` is first on PATH. */
#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "inspect/goroutine_message.h"
#include "report/dump_report.h"
#include "symbolize/elf/sections.h"
#include "tests/harness/dumping.h"
#include "tests/harness/require.h"
#include "tests/harness/soak.h"

#define STRIPPED "-ldflags='-s -w'"

static void build(const char *name, const char *flags)
{
    require_tool("go");
    if ((strstr(flags, "external") || strcmp(name, "calls_c") == 0) &&
        run("go env CGO_ENABLED | grep -q 1").status != 0)
        test_skip("this Go has no cgo");
    run_ok("GOCACHE=%s/go-cache go build %s -o %s %s", test_built("tests"), flags, name,
           test_source(test_format("tests/targets/%s.go", name)));
}

static struct child start_parked(const char *arguments)
{
    build("parked", STRIPPED);
    return target_start(test_format("./parked %s", arguments));
}

static char *text_of(pid_t pid)
{
    return run_ok("stacktap dump --check %d", pid).out;
}

static json_t *goroutines_of(json_t *dump)
{
    json_t *goroutines = dumped_at(dump, "processes.0.goroutines");
    ck_assert_msg(json_array_size(goroutines), "no goroutines in %.3000s", dumped_show(dump));
    return goroutines;
}

/* "parked.go:20", for the line with this comment. */
static const char *place_of(const char *comment)
{
    const char *found =
        run_ok("grep -n '// %s$' %s", comment, test_source("tests/targets/parked.go")).out;
    return test_format("parked.go:%ld", strtol(found, NULL, 10));
}

static void assert_starts(const char *text, const char *start)
{
    ck_assert_msg(text_starts_with(text, start), "'%s' does not start:\n%.3000s", start, text);
}

/* Both accounts of a goroutine become its state, and then a line for each call. */

static bool is_hidden_by_go(const char *function)
{
    return !strchr(function, '.') || (text_starts_with(function, "runtime.") &&
                                      !isupper((unsigned char)function[strlen("runtime.")]));
}

static const char *call_text(json_t *frame)
{
    const char *function = dumped_text(frame, "function");
    ck_assert_str_eq(dumped_text(frame, "language"), "go");
    if (strcmp(function, "runtime.gopanic") == 0)
        function = "panic";
    else if (is_hidden_by_go(function))
        return "";
    return test_format("%s %s:%ld\n", function, dumped_text(frame, "file"),
                       dumped_number(frame, "line"));
}

static const char *our_account(json_t *goroutine)
{
    const char *text = test_format("%s\n", dumped_text(goroutine, "state"));
    for (size_t i = 0; i < dumped_count(goroutine, "frames"); i++)
        text =
            test_format("%s%s", text, call_text(json_array_get(dumped_at(goroutine, "frames"), i)));
    text = test_format("%screated by %s", text, call_text(dumped_at(goroutine, "created_by")));
    json_int_t parent = json_integer_value(json_object_get(goroutine, "parent"));
    return parent ? test_format("%sin goroutine %lld\n", text, parent) : text;
}

/* Takes apart one paragraph of runtime.Stack's text. */
static const char *go_account(char *paragraph)
{
    char *state = strchr(strsep(&paragraph, "\n"), '[') + 1;
    const char *text = test_format("%.*s\n", (int)strcspn(state, ",]"), state);
    while (paragraph && *paragraph) {
        char *call = strsep(&paragraph, "\n"), *place = strsep(&paragraph, "\n") + 1;
        char *parent = strstr(call, " in goroutine "), *offset = strstr(place, " +0x");
        if (offset)
            *offset = '\0';
        if (parent)
            *parent++ = '\0';
        if (!text_starts_with(call, "created by "))
            *strrchr(call, '(') = '\0';
        text = test_format("%s%s %s\n%s%s", text, call, place, parent ?: "", parent ? "\n" : "");
    }
    return text;
}

static json_t *find_goroutine(json_t *goroutines, long id)
{
    for (size_t i = 0; i < json_array_size(goroutines); i++)
        if (dumped_number(json_array_get(goroutines, i), "id") == id)
            return json_array_get(goroutines, i);
    ck_abort_msg("goroutine %ld is missing", id);
    return NULL;
}

static void ask_for_stacks(struct child *target)
{
    target_nudge(target);
    ck_assert_str_eq(child_read_line(target), "written");
}

/* The main goroutine is in runtime.Stack itself, so only its presence is checked. */
static void assert_equals_runtime_stack(json_t *dump, size_t fewest)
{
    json_t *goroutines = goroutines_of(dump);
    size_t theirs = 0, ours = 0;
    for (char *paragraph = test_read_file("stacks.txt"), *end; paragraph; theirs++) {
        if ((end = strstr(paragraph, "\n\n")))
            end[1] = '\0';
        long id = strtol(paragraph + strlen("goroutine "), NULL, 10);
        json_t *goroutine = find_goroutine(goroutines, id);
        if (id != 1) {
            const char *our = our_account(goroutine), *their = go_account(paragraph);
            ck_assert_msg(strcmp(our, their) == 0, "ours:\n%.1800s\nGo's:\n%.1800s", our, their);
            ck_assert(json_is_true(dumped_at(goroutine, "complete")));
        }
        paragraph = end ? end + 2 : NULL;
    }
    for (size_t i = 0; i < json_array_size(goroutines); i++)
        ours += json_is_false(dumped_at(json_array_get(goroutines, i), "runtime"));
    ck_assert_uint_eq(ours, theirs);
    ck_assert_uint_ge(theirs, fewest);
}

static const char *const builds[] = {
    "",
    STRIPPED,
    "-buildmode=pie -ldflags='-s -w'",
    "-buildmode=pie -ldflags='-s -w -linkmode=external'",
    "-buildmode=pie -ldflags='-s -w -linkmode=external -extldflags=-fuse-ld=lld'",
};

TEST_EACH(goroutines_equal_the_runtimes_own_account, COUNT_OF(builds))
{
    build("parked", builds[_i]);
    struct child target = target_start("./parked everything");
    ask_for_stacks(&target);
    assert_equals_runtime_stack(dump_of(target.pid, ""), 215);
}

TEST(each_kind_of_wait_is_put_into_words)
{
    const char *text = text_of(start_parked("everything").pid);
    static const char *const phrases[] = {
        "200 goroutines (",
        ") wait to receive from a channel\n",
        " waits to send on a channel\n",
        " waits to lock a mutex\n",
        " waits to lock a sync.RWMutex for reading\n",
        " waits to lock a sync.RWMutex for writing\n",
        " waits for a sync.WaitGroup\n",
        " waits on a sync.Cond\n",
        " waits for ever on a nil channel\n",
        " waits in a select\n",
        " sleeps\n",
        " waits for a socket or pipe\n",
        " is in a system call or in C\n",
        "... that frame 40 more times\n",
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        assert_contains(text, phrases[i]);
    assert_lacks(text, "runtime.gopark");
}

TEST(a_crowd_of_senders_leads_the_report)
{
    pid_t pid = start_parked("publish 500").pid;
    const char *text = text_of(pid);
    assert_starts(text, test_format("PILE-UP: 500 goroutines wait to send on a channel, in "
                                    "main.publish (%s)\n  none of them ran",
                                    place_of("publishes")));
    assert_contains(text, test_format("started by main.main.func1 (%s)", place_of("starts")));
    json_t *place = dumped_at(dump_of(pid, ""), "processes.0.goroutine_places.0");
    ck_assert_int_eq(dumped_number(place, "count"), 500);
    ck_assert_str_eq(dumped_text(place, "standing"), "pile_up");
    ck_assert_str_eq(dumped_text(place, "frame.function"), "main.publish");
}

TEST(stuck_locks_are_told_from_busy_ones)
{
    assert_starts(
        text_of(start_parked("deadlock").pid),
        test_format("BLOCKED: 2 goroutines wait to lock a mutex, in main.(*account).take (%s)",
                    place_of("takes")));
    const char *busy = text_of(target_start("./parked contend").pid);
    assert_starts(busy, "CONTENTION: ");
    assert_contains(busy, " goroutines wait to lock a mutex, in main.contend");
}

LONELY_TEST(each_lock_and_channel_is_judged_by_itself)
{
    struct child locks = start_parked("shared-line");
    const char *text = text_of(locks.pid);
    assert_starts(text, test_format("BLOCKED: 2 goroutines wait to lock a mutex, in "
                                    "main.(*account).take (%s)\n  none of them ran",
                                    place_of("takes")));
    assert_contains(text, "\nCONTENTION: ");
    kill(locks.pid, SIGKILL);
    text = text_of(target_start("./parked back-pressure").pid);
    assert_starts(text, "PILE-UP: 12 goroutines wait to send");
    assert_contains(text, "\nCONTENTION: 1");
}

TEST(an_idle_server_is_not_called_sick)
{
    build("idle_server", STRIPPED);
    const char *text = text_of(target_start("./idle_server").pid);
    assert_starts(text, "Goroutines: 200 goroutines wait to receive from a channel, in main.work");
    assert_contains(text, " goroutines wait for a socket or pipe, in net/http.(*conn).serve");
    static const char *const alarms[] = {"PILE-UP", "BLOCKED", "CONTENTION", "DEADLOCK",
                                         "Only a signal"};
    for (size_t i = 0; i < COUNT_OF(alarms); i++)
        assert_lacks(text, alarms[i]);
}

TEST(a_core_has_the_goroutines_even_when_compressed)
{
    require_tool("zstd");
    build("parked", STRIPPED);
    /* The kernel writes a core quickly, where gcore would copy all that the runtime has reserved.
     */
    const char *pattern = run_ok("cat /proc/sys/kernel/core_pattern").out;
    if (!text_starts_with(pattern, "core") || strchr(pattern, '/') ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) != 0)
        test_skip("the kernel does not put whole cores in the current folder");
    struct child target = target_start("env GOTRACEBACK=crash ./parked everything");
    ask_for_stacks(&target);
    kill(target.pid, SIGABRT);
    ck_assert_ptr_null(fgets((char[8]){0}, 8, target.out));
    child_finish(&target);
    run_ok("mv core* saved && zstd -q -1 saved");
    assert_equals_runtime_stack(dumping_parse(run_ok("stacktap dump --json ./saved").out), 215);
    assert_equals_runtime_stack(dumping_parse(run_ok("stacktap dump --json ./saved.zst").out), 215);
    assert_contains(run_ok("stacktap dump ./saved").out,
                    "BLOCKED: 2 goroutines wait to lock a mutex");
}

static void assert_some(const char *folded, const char *pattern)
{
    ck_assert_msg(stacks_count(folded, pattern) > 0, "no '%s' in:\n%.3000s", pattern, folded);
}

TEST(goroutines_in_c_and_under_it_are_whole)
{
    build("calls_c", STRIPPED);
    struct child target = target_start("./calls_c");
    ask_for_stacks(&target);
    assert_equals_runtime_stack(dump_of(target.pid, ""), 3);

    /* A blocked thread is never stopped. */
    const char *folded = recording_of(target.pid, "-d 100ms");
    assert_some(folded, "^runtime.goexit;main.block;main._Cfunc_wait_in_c[^;]*;runtime.cgocall;"
                        "runtime.asmcgocall;.*pause");
    ck_assert_int_eq(stacks_count(folded, "^runtime.asmcgocall.*pause"), 0);
}

/* The goroutine's stack can be copied only while its thread is stopped or blocked. */
#define BY_STOPS "--stop all --budget 100 -d 500ms"

LONELY_TEST(work_in_c_stands_on_its_goroutine)
{
    build("calls_c", "");
    const char *folded = recording_of(target_start("./calls_c busy").pid, BY_STOPS);
    long linked = stacks_count(folded, "^runtime.goexit;main.compute;main.step;main._Cfunc_work_in_"
                                       "c[^;]*;runtime.cgocall;runtime.asmcgocall;.*work_in_c$");
    ck_assert_msg(linked > 10 && linked >= stacks_count(folded, ";work_in_c$") * 9 / 10, "%.3000s",
                  folded);
    assert_some(folded, ";main.computeOther;.*;other_in_c$");
    ck_assert_int_eq(
        stacks_count(folded, ";main.compute;.*other_in_c|;main.computeOther;.*work_in_c"), 0);
}

LONELY_TEST(allocation_and_the_clock_stand_on_their_goroutines)
{
    build("goroutines", STRIPPED);
    struct child clock = target_start("./goroutines clock");
    const char *folded = recording_of(clock.pid, BY_STOPS);
    long linked =
        stacks_count(folded, "^runtime.goexit;[^;]+;main.repeat;main.clock;time.Now;.*time.now");
    ck_assert_msg(linked > 20 && linked > 10 * stacks_count(folded, "^time.now"), "%.3000s",
                  folded);
    kill(clock.pid, SIGKILL);

    folded = recording_of(target_start("./goroutines allocate").pid, BY_STOPS);
    const char *growth = "runtime.systemstack;runtime.\\(\\*mheap\\).alloc";
    linked = stacks_count(
        folded, test_format("^runtime.goexit;[^;]+;main.repeat;main.allocate;.*;%s", growth));
    ck_assert_msg(linked > 0 && stacks_count(folded, test_format("^%s", growth)) <= linked / 4,
                  "%.3000s", folded);
}

LONELY_TEST(a_perf_event_on_the_system_stack_is_whole_by_itself)
{
    require_perf();
    build("goroutines", STRIPPED);
    const char *folded =
        recording_of(target_start("./goroutines clock").pid, "--stop never -d 200ms");
    assert_some(folded, "^time.now;");
    assert_share(folded, "^\\[truncated\\]", 0);
}

static bool has_function(json_t *goroutine, const char *function)
{
    for (size_t i = 0; i < dumped_count(goroutine, "frames"); i++)
        if (!strcmp(dumped_text(goroutine, test_format("frames.%zu.function", i)), function))
            return true;
    return false;
}

TEST(a_running_goroutine_has_its_threads_frames)
{
    pid_t pid = start_parked("spin").pid;
    bool was_seen = false;
    /* It is preempted now and then. */
    for (int attempt = 0; attempt < 20 && !was_seen; attempt++) {
        json_t *goroutines = goroutines_of(dump_of(pid, ""));
        for (size_t i = 0; i < json_array_size(goroutines); i++) {
            json_t *goroutine = json_array_get(goroutines, i);
            was_seen |= !strcmp(dumped_text(goroutine, "state"), "running") &&
                        has_function(goroutine, "main.spin");
        }
    }
    ck_assert(was_seen);
}

LONELY_TEST(stacks_that_move_while_they_are_read_are_never_torn)
{
    pid_t pid = start_parked("churn").pid;
    size_t deep = 0;
    for (int round = 0; round < quick_or_soak(6, 300); round++) {
        json_auto_t *dump = json_loads(run_ok("stacktap dump --json %d", pid).out, 0, NULL);
        json_t *goroutines = goroutines_of(dump);
        for (size_t i = 0; i < json_array_size(goroutines); i++) {
            json_t *goroutine = json_array_get(goroutines, i);
            bool is_down = has_function(goroutine, "main.down"),
                 is_up = has_function(goroutine, "main.up");
            bool is_whole = json_is_true(dumped_at(goroutine, "complete"));
            ck_assert_msg(is_whole || !dumped_count(goroutine, "frames"), "%.3000s",
                          dumped_show(goroutine));
            if (is_down || is_up)
                ck_assert_msg(is_down != is_up && has_function(goroutine, "main.churn"), "%.3000s",
                              dumped_show(goroutine));
            deep += is_down || is_up;
        }
    }
    ck_assert_uint_ge(deep, 16);
}

LONELY_TEST(a_hundred_thousand_goroutines_take_under_two_seconds)
{
    pid_t pid = start_parked("publish 100000").pid;
    double stolen = test_stolen_seconds();
    int64_t began = clock_now();
    const char *count =
        run_ok("stacktap dump --json %d | grep -c '\"state\":\"chan send\"'", pid).out;
    double seconds = (double)(clock_now() - began) / SECOND - (test_stolen_seconds() - stolen);
    ck_assert_str_eq(count, "100000\n");
#ifndef __SANITIZE_ADDRESS__
    ck_assert_double_lt(seconds, 2);
#endif
    (void)seconds;
}

/* Writes over the start of the version in the program's build information. */
static void claim_version(const char *version)
{
    run_ok("at=$(grep -obUaP '\\x20Go buildinf:\\x08' parked | tail -1 | cut -d: -f1) && "
           "printf '%s' | dd of=parked bs=1 seek=$((at + 32)) conv=notrunc",
           version);
}

TEST(an_unknown_version_gets_native_frames_and_one_line)
{
    build("parked", STRIPPED);
    claim_version("go1.99\\033");
    pid_t pid = target_start("./parked deadlock").pid;
    const char *text = text_of(pid);
    assert_contains(
        text, test_format(
                  "The goroutines of process %d are not shown: stacktap knows Go 1.18 to 1.", pid));
    assert_contains(text, "and this is go1.99");
    assert_contains(text, "runtime.sysmon");
    assert_lacks(text, "\033");
    assert_lacks(text, "BLOCKED");
    assert_lacks(text, "started by");
    json_t *dump = dump_of(pid, "");
    ck_assert_uint_eq(dumped_count(dump, "processes.0.goroutines"), 0);
    assert_contains(dumped_text(dump, "processes.0.goroutine_problem"), "go1.99");
}

TEST(a_layout_that_does_not_fit_is_refused)
{
    build("parked", STRIPPED);
    claim_version(run("go env GOVERSION | grep -q '^go1.2[346]'").status == 0 ? "go1.21"
                                                                              : "go1.24");
    const char *text = text_of(target_start("./parked deadlock").pid);
    assert_contains(text, "are not shown: runtime.allgs is missing, or is not as go1.2");
    assert_lacks(text, "started by");
}

/* A real process's memory, in which some words are wrong. */
struct damaged_memory {
    struct remote_source source;
    struct remote real;
    uint64_t seed;
    unsigned rarity; /* one word in so many; 0 for none */
    size_t bytes_read;
};

static uint64_t damage(uint64_t word, uint64_t address, uint64_t random)
{
    const uint64_t choices[] = {0,
                                UINT64_MAX,
                                address,
                                word + 8,
                                word - 8,
                                word << 12,
                                word ^ UINT64_C(1) << (random >> 8) % 64,
                                random};
    return choices[random % COUNT_OF(choices)];
}

static size_t read_damaged(struct remote_source *source, uint64_t address, void *bytes, size_t size)
{
    struct damaged_memory *memory = (struct damaged_memory *)source;
    size_t got = remote_read(memory->real, address, bytes, size);
    memory->bytes_read += got;
    for (size_t i = 0; memory->rarity && i + sizeof(uint64_t) <= got; i += sizeof(uint64_t)) {
        uint64_t word, random = hash_pair(hash_pair(memory->seed, address + i), 1);
        if ((random >> 32) % memory->rarity)
            continue;
        memcpy(&word, (char *)bytes + i, sizeof word);
        word = damage(word, address + i, random);
        memcpy((char *)bytes + i, &word, sizeof word);
    }
    return got;
}

static void write_reports(struct message message, size_t expected)
{
    OWNED(dump) *dump = dump_create();
    struct goroutines *goroutines = NEW(struct goroutines);
    arrput(dump->processes,
           ((struct dump_process){.pid = 1, .is_target = true, .goroutines = goroutines}));
    bool is_read =
        goroutine_message_read(message, dump, (struct dump_frame){.module = "parked"}, goroutines);
    ck_assert(is_read || (expected == SIZE_MAX && !goroutines->groups));
    SCOPED(stream_close) FILE *out = fopen("report", "w+");
    dump_report_json(out, dump);
    rewind(out);
    json_auto_t *json = expected < 100 ? json_loadf(out, 0, NULL) : NULL;
    if (expected < 100)
        ck_assert_uint_eq(dumped_count(json, "processes.0.goroutines"), expected);
    fseek(out, 0, SEEK_END);
    dump_report_text(out, dump, (struct dump_style){.full = true});
}

/* All that the worker and its parent do. Gives how many goroutines were read. */
static size_t read_and_report(const struct module *module, struct damaged_memory *memory)
{
    SCOPED(pointer_free) struct go_program *program = NEW(struct go_program);
    struct error error = {""};
    struct remote remote = {.mem_fd = -1, .source = &memory->source};
    OWNED(go_goroutine_reader) *reader =
        go_program_open(program, module, (struct load_bias){0}, remote, &error) == GO_PROGRAM_KNOWN
            ? go_goroutine_reader_create(program, NULL, &error)
            : NULL;
    if (!reader)
        return 0;
    SCOPED(pointer_free) char *bytes = NULL;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    goroutine_message_write(out, reader);
    fclose(out);
    write_reports((struct message){bytes, bytes + size, false}, arrlenu(reader->goroutines));
    /* The worker is not trusted either. */
    uint64_t random = hash_pair(memory->seed, 2);
    bytes[random % size] = (char)(random >> 40);
    write_reports((struct message){bytes, bytes + size, false}, SIZE_MAX);
    return arrlenu(reader->goroutines);
}

/* Changes bytes of a copy's table of functions, and gives a module for it. */
static struct module *open_damaged_copy(uint64_t seed, int changes)
{
    int fd = open("copy", O_RDWR | O_CLOEXEC);
    struct module *module = module_create(fd, "copy");
    Elf *elf = module_open_elf(module);
    for (struct section section = {0}; section_next(elf, &section);)
        for (int i = 0; strcmp(section.name, ".gopclntab") == 0 && i < changes; i++) {
            uint64_t random = hash_pair(hash_pair(seed, (uint64_t)i), 3);
            off_t place = (off_t)(section.header.sh_offset + random % section.header.sh_size);
            ck_assert_int_eq(pwrite(fd, &(char){(char)(random >> 40)}, 1, place), 1);
        }
    elf_end(elf);
    return module;
}

TEST(damage_costs_only_goroutines_in_bounded_time_and_memory)
{
    pid_t pid = start_parked("publish 20").pid;
    struct damaged_memory memory = {{read_damaged}, .real = remote_open_direct(pid)};
    run_ok("cp parked copy");
    struct module *module = open_damaged_copy(0, 0);
    size_t whole = read_and_report(module, &memory), none = 0, some = 0;
    ck_assert_uint_gt(whole, 20);

    for (memory.seed = 1; memory.seed <= (uint64_t)quick_or_soak(60, 6000); memory.seed++) {
        /* Of each 60, the last few damage the file more and more, and the others memory. */
        bool damages_file = memory.seed % 60 > 48;
        if (damages_file || memory.seed % 60 == 0) {
            module_release(module);
            if (!damages_file)
                run_ok("cp parked copy");
            module = open_damaged_copy(memory.seed, damages_file ? 1000 : 0);
        }
        memory.rarity = damages_file ? 0 : 4U << memory.seed % 6;
        memory.bytes_read = 0;
        int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
        size_t count = read_and_report(module, &memory);
        ck_assert_int_lt(clock_read(CLOCK_THREAD_CPUTIME_ID) - began, 10 * SECOND);
        ck_assert_uint_lt(memory.bytes_read, 1 << 30);
        none += count == 0;
        some += count > 0 && count != whole;
    }
    module_release(module);
    close(memory.real.mem_fd);
    ck_assert_msg(none > 0 && some > 0, "%zu read none, and %zu some", none, some);
}
