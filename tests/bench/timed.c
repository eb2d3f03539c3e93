#include "tests/bench/timed.h"

#include <err.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"

pid_t timed_start_target(const char *command)
{
    SCOPED(pointer_free) char *line = memory_format("%s </dev/ptmx", command);
    SCOPED(stream_close) FILE *output = NULL;
    pid_t pid = bench_start(line, &output);
    if (fgetc(output) == EOF)
        errx(EXIT_FAILURE, "%s did not start", command);
    return pid;
}

void timed_kill_target(const pid_t *pid)
{
    kill(*pid, SIGKILL);
    waitpid(*pid, NULL, 0);
}

char *timings_add(struct timings *timings, const char *format, ...)
{
    SCOPED(pointer_free) char *command = MEMORY_FORMAT_REST(format);
    SCOPED(stream_close) FILE *output = NULL;
    int64_t start = clock_now();
    pid_t pid = bench_start(command, &output);
    usage_watch_memory(pid);
    SCOPED(pointer_free) char *text = NULL;
    ssize_t size = getdelim(&text, &(size_t){0}, '\0', output);
    struct usage usage = usage_reap(pid);
    arrput(timings->wall, (double)(clock_now() - start) / MILLISECOND);
    arrput(timings->cpu, usage.cpu_seconds * 1e3);
    arrput(timings->memory, usage.peak_megabytes);
    return size > 0 ? TAKE(text) : memory_copy_text("");
}

void timings_clear(struct timings *timings)
{
    arrfree(timings->wall);
    arrfree(timings->cpu);
    arrfree(timings->memory);
}

struct medians timings_print(struct timings *timings, const char *who, const struct medians *ours)
{
    struct medians base = ours ? *ours : (struct medians){0}, medians;
    printf(" %s\n", who);
    medians.wall = bench_row("time", timings->wall, "ms", base.wall);
    medians.cpu = bench_row("CPU", timings->cpu, "ms", base.cpu);
    medians.memory = bench_row("peak memory", timings->memory, "MB", base.memory);
    return medians;
}

int timed_count(const char *text, const char *word)
{
    int count = 0;
    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}
