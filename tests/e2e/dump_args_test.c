/* `stacktap dump --args` on tests/sources/arguments.c, built in many ways. */
#include <fnmatch.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/array.h"
#include "tests/harness/dumping.h"

/* Values are patterns for fnmatch(). `entry` is given where the function changes the parameter. */
static const struct known {
    const char *function, *name, *value, *entry;
} known[] = {
    {"numbers", "negative", "-42", NULL},
    {"numbers", "large", "18446744073709551615", NULL},
    {"numbers", "port", "8080", NULL},
    {"numbers", "yes", "true", NULL},
    {"numbers", "letter", "113 'q'", NULL},
    {"numbers", "small", "-3 '\\375'", NULL},
    {"numbers", "seventh", "7000000000", NULL},
    {"enums", "named", "GREEN", NULL},
    {"enums", "negative", "BELOW", NULL},
    {"enums", "stray", "-1", NULL},
    {"enums", "flags", "(MAY_READ | MAY_RUN)", NULL},
    {"texts", "plain", "0x* \"hello\"", NULL},
    {"texts", "odd", "0x* \"a\\\"b\\\\\\n\\033[[]2J\\377\"", NULL},
    {"texts", "lengthy", "0x* \"xxxx*x\"...", NULL},
    {"texts", "null", "0x0", NULL},
    {"texts", "wild", "0x10", NULL},
    {"texts", "utf8", "0x* \"caf\303\251\"", NULL},
    {"others", "half", "0.5", NULL},
    {"others", "tenth", "0.10000000000000001", NULL},
    {"others", "wide", "2.25", NULL},
    {"others", "both", "...", NULL},
    {"others", "huge", "-1267650600228229401496703205376", NULL},
    {"host", "kept", "123456", NULL},
    {"inlined", "constant", "9", NULL},
    {"inlined", "outer", "123456", NULL},
    {"changed", "count", "15", "5"},
    {"ping", "round", "0", NULL},        /* tail calls came back to it: its caller passed 4 */
    {"jumped_to", "number", "11", NULL}, /* its caller passed 10, to a function that jumped here */
    {"passed", "ticket", "77", NULL},
    {"widget::method", "this", "0x7*", NULL},
    {"widget::method", "number", "@0x7*: 31", NULL},
    {"widget::method", "both", "@0x7*", NULL},
};

static const char *const builds[] = {
    "gcc -O0 -gdwarf-5",
    "gcc -O2 -gdwarf-5",
    "gcc -O2 -gdwarf-4 -no-pie",
    "clang -O0 -gdwarf-4",
    "clang -O2 -gdwarf-5",
    "clang -O2 -gdwarf-4 -gz",
    "g++ -xc++ -O0 -gdwarf-4",
    "g++ -xc++ -O2 -gdwarf-5",
    "clang++ -xc++ -O0 -gdwarf-5",
    "clang++ -xc++ -O2 -gdwarf-5",
    "gcc -O2 -g -fPIC -shared -Wl,-z,now",
};

static struct child start_built(const char *build, const char *argument)
{
    const char *source = test_source("tests/sources/arguments.c");
    if (strstr(build, "-shared"))
        run_ok("%s -o all.so %s && gcc -o program ./all.so", build, source);
    else
        run_ok("%s -o program %s", build, source);
    return target_start(test_format("./program %s", argument));
}

static json_t *dump_blocked(const char *build, const char *options)
{
    return dump_when_waiting(start_built(build, "").pid, options, "program", "pipe");
}

/* Of the innermost such frame; NULL if there is no such frame or argument. */
static json_t *argument_of(json_t *dump, const char *function, const char *name)
{
    json_t *frames = dumped_at(dumped_thread(dump, "program"), "frames");
    for (size_t i = 0; i < json_array_size(frames); i++) {
        json_t *frame = json_array_get(frames, i), *arguments = dumped_at(frame, "arguments");
        const char *shown = dumped_text(frame, "function");
        if (strcspn(shown, "(") != strlen(function) ||
            strncmp(shown, function, strlen(function)) != 0)
            continue;
        for (size_t j = 0; j < json_array_size(arguments); j++)
            if (strcmp(dumped_text(json_array_get(arguments, j), "name"), name) == 0)
                return json_object_get(json_array_get(arguments, j), "value");
        break;
    }
    return NULL;
}

/* Fails the test if it is wrong or not listed. */
static bool is_shown(json_t *dump, const struct known *wanted)
{
    const char *pattern = wanted->value;
    json_t *value = argument_of(dump, wanted->function, wanted->name);
    if (!value) {
        value = argument_of(dump, wanted->function, test_format("%s@entry", wanted->name));
        pattern = wanted->entry ? wanted->entry : pattern;
    }
    ck_assert_msg(value, "%s has no %s", wanted->function, wanted->name);
    const char *text = json_string_value(value);
    ck_assert_msg(!text || fnmatch(pattern, text, FNM_NOESCAPE) == 0, "%s of %s is %s, not %s",
                  wanted->name, wanted->function, text, pattern);
    return text != NULL;
}

TEST_EACH(arguments_are_right_and_only_optimisation_hides_any, COUNT_OF(builds))
{
    const char *build = builds[_i];
    json_t *dump = dump_blocked(build, "--args");
    size_t shown = 0;
    for (const struct known *wanted = known; wanted < known + COUNT_OF(known); wanted++) {
        if (strstr(wanted->function, "::") && !strstr(build, "++"))
            continue;
        bool is_there = is_shown(dump, wanted);
        shown += is_there;
        /* Only its caller knows the ticket, and only DWARF itself the constant. */
        bool is_due = strstr(build, "-O0") || strcmp(wanted->name, "ticket") == 0 ||
                      strcmp(wanted->name, "constant") == 0;
        ck_assert_msg(is_there || !is_due, "%s: no %s in %s", build, wanted->name,
                      wanted->function);
    }
    ck_assert_uint_ge(shown, 19);
}

/* Moves a stopped process on by one instruction, and leaves it stopped. */
static void step(pid_t pid)
{
    ck_assert_int_eq(ptrace(PTRACE_SEIZE, pid, NULL, NULL), 0);
    ck_assert_int_eq(waitpid(pid, NULL, 0), pid);
    for (int status = 0; status >> 8 != SIGTRAP;) {
        ck_assert_int_eq(ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL), 0);
        ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    }
    ck_assert_int_eq(ptrace(PTRACE_DETACH, pid, NULL, NULL), 0);
}

/* The two functions share a stack slot, so a read of it too early gives the other's value. */
TEST_EACH(no_instruction_of_a_prologue_or_epilogue_shows_a_stale_slot, 3)
{
    static const char *const unoptimised[] = {"gcc -g -static", "clang -g -static",
                                              "clang -g -static -fomit-frame-pointer"};
    static const struct known spinning[] = {{"edges", "value", "1111", NULL},
                                            {"other_edges", "value", "2222", NULL},
                                            {"spin", "value", "2222", NULL}};
    struct child child = start_built(unoptimised[_i], "spin");
    kill(child.pid, SIGSTOP);
    ck_assert_int_eq(waitpid(child.pid, NULL, WUNTRACED), child.pid);
    enum { STEPS_INTO_LOOP = 64, STEPS_ROUND_LOOP = 27 };
    for (int round = 0; round < STEPS_INTO_LOOP; round++)
        step(child.pid);
    size_t shown = 0;
    for (int round = 0; round < STEPS_ROUND_LOOP; round++) {
        step(child.pid);
        json_t *dump = dump_of(child.pid, "--args");
        for (size_t i = 0; i < COUNT_OF(spinning); i++)
            if (argument_of(dump, spinning[i].function, "value"))
                shown += is_shown(dump, &spinning[i]);
    }
    ck_assert_uint_gt(shown, 0);
}

TEST(arguments_are_shown_only_on_request)
{
    ck_assert_ptr_null(argument_of(dump_blocked("gcc -g", ""), "passed", "ticket"));
}

TEST(damaged_location_lists_cost_only_the_values_in_them)
{
    run_ok("gcc -O2 -gdwarf-5 -o whole %s && yes | head -c 999 >noise && "
           "objcopy --update-section .debug_loclists=noise whole program",
           test_source("tests/sources/arguments.c"));
    struct child child = child_start("./program");
    child_read_line(&child);
    json_t *dump = dump_when_waiting(child.pid, "--args", "program", "pipe");
    ck_assert(json_is_null(argument_of(dump, "passed", "ticket")));
    ck_assert_str_eq(json_string_value(argument_of(dump, "others", "both")), "...");
}
