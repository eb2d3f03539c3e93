/* Types into real shells on a terminal, where `stacktap` is a function that notes its arguments. */
#include <unistd.h>

#include "base/array.h"
#include "tests/harness/recording.h"

static const struct shell {
    const char *command, *setup;
} shells[] = {
    {"bash --norc --noprofile -i", ". ./_stacktap_bash"},
    {"zsh -f -i", "bindkey -e; fpath=($PWD $fpath); autoload compinit; compinit -u -D"},
};

/* Gives a line for each line typed: the arguments, each in brackets. */
static char *type(const struct shell *shell, const char *keys)
{
    run_ok("cp '%s' _stacktap_bash && cp '%s' _stacktap", test_built("help/stacktap.bash"),
           test_built("help/stacktap.zsh"));
    test_write_file("keys", test_format("stacktap() { printf '[%%s]' \"$@\"; echo; } >>noted\n"
                                        "%s\n%sexit\n",
                                        shell->setup, keys));
    run_ok("HOME=$PWD INPUTRC=/dev/null TERM=xterm timeout 60 script -qec '%s' /dev/null <keys "
           ">screen",
           shell->command);
    return test_read_file("noted");
}

static const struct {
    const char *keys, *arguments;
} lines[] = {
    {"fla\t", "[flamegraph]"},
    {"help dae\t", "[help][daemon]"},
    {"dump --chec\t", "[dump][--check]"},
    {"1234 --no-i\t", "[1234][--no-inline]"},
    {"record --mode c\t", "[record][--mode][cpu]"},
    {"report --mode que\t --mode bl\t", "[report][--mode][queued][--mode][blame]"},
    {"convert --format tr\t", "[convert][--format][trace]"},
    {"diff a --versu\t", "[diff][a][--versus]"},
    {"record --focus 'a b' --stop=n\t", "[record][--focus][a b][--stop=never]"},
    {"flamegraph --colors wak\t", "[flamegraph][--colors][wakeup]"},
    {"report sav\t", "[report][saved one.pb.gz]"},
    {"report --json sav\t", "[report][--json][saved one.pb.gz]"},
    {"convert -o sav\t", "[convert][-o][saved one.pb.gz]"},
    {"convert --output=sav\t", "[convert][--output=saved one.pb.gz]"},
    {"serve s\tX", "[serve][store/X]"},
    {"daemon --dir s\tX", "[daemon][--dir][store/X]"},
    {"daemon --group roo\t", "[daemon][--group][root]"},
    {"record -d sav\t", "[record][-d][sav]"},
    {"record -- sha256s\t", "[record][--][sha256sum]"},
    {"record -- cat sav\t", "[record][--][cat][saved one.pb.gz]"},
};

TEST_EACH(commands_options_values_and_files_are_completed, COUNT_OF(shells))
{
    run_ok("touch 'saved one.pb.gz' && mkdir store");
    const char *keys = "";
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        keys = test_format("%sstacktap %s\n", keys, lines[i].keys);
    char *noted = type(&shells[_i], keys);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        ck_assert_pstr_eq(strsep(&noted, "\n"), lines[i].arguments);
}

/* A shell that gives itself the name, and waits. */
static pid_t start_called(const char *name)
{
    test_write_file("name", name);
    struct child child = child_start("sh -c 'printf %%s \"$(cat name)\" "
                                     ">/proc/self/comm; echo ready; read line'");
    child_read_line(&child);
    return child.pid;
}

TEST_EACH(process_names_are_completed_as_text_and_never_run, COUNT_OF(shells))
{
    static const char *const endings[] = {"",      "$(>ran)", "`>ran`", ";>ran",
                                          ": a=b", "'\"\\ *", ") 1 (!!"};
    const char *stem = test_format("Z%06x", getpid()), *keys = "", *expected = "";
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        start_called(test_format("%s%zu%s", stem, i, endings[i]));
        keys = test_format("%sstacktap dump %s%zu\t\n", keys, stem, i);
        expected = test_format("%s[dump][%s%zu%s]\n", expected, stem, i, endings[i]);
    }
    keys = test_format("%sstacktap %s4:\t\n", keys, stem);
    expected = test_format("%s[%s4: a=b]\n", expected, stem);

    start_called(test_format("%sx\033]0;t\a", stem));
    start_called(test_format("%sx\n>ran", stem));
    keys = test_format("%sstacktap dump %sx\t\n", keys, stem);
    expected = test_format("%s[dump][%sx]\n", expected, stem);
    ck_assert_str_eq(type(&shells[_i], keys), expected);
    ck_assert_int_ne(access("ran", F_OK), 0);
}

/* A match ends the word, so that X is a word of its own. */
TEST_EACH(pids_are_completed, COUNT_OF(shells))
{
    pid_t pid = start_called("sleeper");
    if (run("ls -d /proc/%d?*", pid).status == 0)
        test_skip("a longer PID begins with this one");
    const char *keys = test_format("stacktap top %d\tX\nstacktap top -p %d\tX\n", pid, pid);
    ck_assert_str_eq(type(&shells[_i], keys),
                     test_format("[top][%d][X]\n[top][-p][%d][X]\n", pid, pid));
}
