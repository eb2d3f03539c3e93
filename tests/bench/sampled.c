#include "tests/bench/sampled.h"

#include <err.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/scope.h"
#include "target/live/proc.h"

static double read_answer(struct sampled *sampled)
{
    char line[64];
    if (!fgets(line, sizeof line, sampled->channel))
        errx(EXIT_FAILURE, "the target has ended");
    return strtod(line, NULL);
}

/* Starts it in a process group of its own, since the kernel drops SIGTSTP in an orphaned group, as
 * ours may be. `channel`, unless it is -1, becomes its input and output. */
static pid_t start(const char *command, int channel)
{
    SCOPED(pointer_free) char *line = memory_format("exec %s", command);
    pid_t pid = fork();
    if (pid < 0)
        err(EXIT_FAILURE, "fork");
    if (pid > 0) {
        usage_note_started(pid);
        return pid;
    }
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(channel, STDIN_FILENO);
    dup2(channel, STDOUT_FILENO);
    execl("/bin/sh", "sh", "-c", line, NULL);
    _exit(127);
}

struct sampled sampled_start(const char *command)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        err(EXIT_FAILURE, "socketpair");
    struct sampled sampled = {.pid = start(command, ends[1]), .channel = fdopen(ends[0], "r")};
    close(ends[1]);
    read_answer(&sampled);
    return sampled;
}

double sampled_ask(struct sampled *sampled)
{
    dprintf(fileno(sampled->channel), "\n");
    return read_answer(sampled);
}

void sampled_end(struct sampled *sampled)
{
    fclose(sampled->channel);
    bench_wait(sampled->pid);
}

struct record_run record_run_start(pid_t target, const char *options)
{
    struct record_run run = {.folder = "/tmp/stacktap-bench-XXXXXX"};
    if (!mkdtemp(run.folder))
        err(EXIT_FAILURE, "cannot prepare");
    SCOPED(pointer_free)
    char *command = memory_format("stacktap record -p %d %s -o %s/folded --format folded "
                                  "--stats %s/stats 2>/dev/null",
                                  target, options, run.folder, run.folder);
    run.pid = start(command, -1);
    return run;
}

static char *take_file(const struct record_run *run, const char *name)
{
    struct proc_path path = proc_path("%s/%s", run->folder, name);
    char *text = proc_read_all(AT_FDCWD, path.text, NULL);
    if (!text)
        err(EXIT_FAILURE, "%s", path.text);
    unlink(path.text);
    return text;
}

static double number_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_number(value))
        errx(EXIT_FAILURE, "stacktap's statistics lack \"%s\"", key);
    return json_number_value(value);
}

void record_run_finish(struct record_run *run)
{
    run->usage = usage_reap(run->pid);
    run->folded = take_file(run, "folded");
    SCOPED(pointer_free) char *text = take_file(run, "stats");
    rmdir(run->folder);
    json_auto_t *stats = json_loads(text, 0, NULL);
    json_t *captures = json_object_get(stats, "captures");
    run->seconds = number_at(stats, "duration_seconds");
    run->ticks = number_at(stats, "ticks");
    run->stops = number_at(stats, "stops");
    run->stacks = number_at(captures, "stopped") + number_at(captures, "perf");
    run->streamed = number_at(stats, "streamed_samples");
    if (run->ticks == 0 || !*run->folded)
        errx(EXIT_FAILURE, "stacktap took no sample");
}

double record_run_count(const struct record_run *run, const char *text)
{
    SCOPED(pointer_free) char *lines = memory_copy_text(run->folded);
    double count = 0;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, text))
            count += strtod(strrchr(line, ' '), NULL);
    return count;
}

void record_run_clear(struct record_run *run)
{
    free(run->folded);
}

void sampled_sleep(int64_t duration)
{
    struct timespec length = duration_to_timespec(duration);
    nanosleep(&length, NULL);
}

int64_t sampled_length(int seconds)
{
    const char *asked = getenv("BENCH_SECONDS");
    return (asked ? strtol(asked, NULL, 10) : seconds) * SECOND;
}
