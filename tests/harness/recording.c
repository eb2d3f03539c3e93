#include "tests/harness/recording.h"

#include <math.h>
#include <regex.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/harness/dumping.h"
#include "tests/harness/emulation.h"

struct child target_start(const char *command)
{
    struct child target = child_start("%s", command);
    ck_assert_str_eq(child_read_line(&target), "ready");
    return target;
}

void target_nudge(struct child *target)
{
    ck_assert(fputc('\n', target->in) != EOF && fflush(target->in) == 0);
}

void recording_await_start(const struct child *recorder)
{
    for (;; usleep(2000)) {
        siginfo_t end = {0};
        waitid(P_PID, recorder->pid, &end, WEXITED | WNOHANG | WNOWAIT);
        const char *said = test_read_file(recorder->err_path);
        if (strstr(said, "Sampling "))
            return;
        ck_assert_msg(!end.si_pid, "sampling never began: %.3000s", said);
    }
}

struct child recording_start(pid_t pid, const char *options)
{
    struct child recorder =
        child_start("stacktap record %d -o out.folded --stats stats.json %s", pid, options);
    recording_await_start(&recorder);
    return recorder;
}

char *recording_finish(struct child *recorder)
{
    struct result result = child_finish(recorder);
    ck_assert_msg(result.status == 0, "status %d: %.3000s", result.status, result.err);
    return test_read_file("out.folded");
}

char *recording_of(pid_t pid, const char *options)
{
    const char *usual = is_emulated() ? "-d 1500ms -r 100 --budget 100" : "-d 300ms -r 500";
    struct child recorder = recording_start(pid, test_format("%s %s", usual, options));
    return recording_finish(&recorder);
}

double recording_stat(const char *path)
{
    json_auto_t *stats = json_load_file("stats.json", 0, NULL);
    return dumped_real(stats, path);
}

long stacks_count(const char *folded, const char *pattern)
{
    regex_t regex;
    ck_assert_int_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
    long total = 0;
    for (char *rest = test_format("%s", folded); *rest;) {
        char *line = strsep(&rest, "\n"), *space = strrchr(line, ' '), *end;
        ck_assert_msg(rest && space, "not a folded line: %.3000s", line);
        long count = strtol(space + 1, &end, 10);
        ck_assert_msg(count > 0 && !*end, "not a whole count: %.3000s", line);
        *space = '\0';
        if (regexec(&regex, line, 0, NULL, 0) == 0)
            total += count;
    }
    regfree(&regex);
    return total;
}

void assert_share(const char *folded, const char *pattern, double truth)
{
    double samples = stacks_count(folded, "^");
    ck_assert_msg(samples >= 30, "too few samples:\n%.3000s", folded);
    double share = stacks_count(folded, pattern) / samples;
    /* Four standard errors, and a few samples for the start and the end. */
    double tolerance = 4 * sqrt(truth * (1 - truth) / samples) + 0.02 + 2 / samples;
    ck_assert_msg(fabs(share - truth) <= tolerance, "'%s' has %.3f, not %.3f ± %.3f, of:\n%.3000s",
                  pattern, share, truth, tolerance, folded);
}
