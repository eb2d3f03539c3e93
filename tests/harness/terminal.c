#include "tests/harness/terminal.h"

#include <regex.h>
#include <unistd.h>

#include "base/duration.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

char *await_output(const char *command, const char *pattern)
{
    regex_t regex;
    ck_assert_int_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
    int64_t deadline = clock_now() + 20 * SECOND;
    char *out;
    while (regexec(&regex, out = run("%s", command).out, 0, NULL, 0) != 0) {
        ck_assert_msg(clock_now() < deadline, "no '%s' in:\n%.3000s", pattern, out);
        usleep(10000);
    }
    regfree(&regex);
    return out;
}

char *await_screen(const char *pattern)
{
    return await_output(TMUX "capture-pane -p", pattern);
}

char *press(const char *keys, const char *pattern)
{
    run_ok(TMUX "send-keys %s", keys);
    return await_screen(pattern);
}

void enter_command(const char *line, const char *pattern)
{
    press(test_format("'%s' Enter", line), pattern);
}

/* With -D the server is our child, and so ends with the test. dash leaves the terminal's modes as
 * a job left them, where bash would repair them. */
void terminal_start(const char *prefix)
{
    child_start("tmux -u -f /dev/null -S tmux.socket -D");
    await_output(test_format(TMUX "new-session -d -x 100 -y 24 %s env LC_ALL=C.UTF-8 PS1=ready: "
                                  "dash -i && echo started",
                             prefix),
                 "started");
    await_screen("ready:");
}

void assert_restored(void)
{
    await_output(TMUX "display -p '#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}'", "^010");
    await_screen("ready:\n*$");
    enter_command("echo status $?; stty -g | cmp - modes && echo same$((1))", "same1");
}
