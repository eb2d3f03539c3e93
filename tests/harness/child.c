#include "tests/harness/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/scope.h"
#include "tests/harness/test.h"

#define COMMAND_FROM(format) ((const char *)test_keep(MEMORY_FORMAT_REST(format)))

static struct child start(const char *command)
{
    int input[2], output[2];
    ck_assert(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    /* Beside the test's directory, which stays empty for the test's own use. */
    char *err_path = test_format("%s.err-XXXXXX", (char *)test_keep(get_current_dir_name()));
    SCOPED(fd_close) int err = mkostemp(err_path, O_CLOEXEC);
    ck_assert_int_ge(err, 0);
    const char *path =
        test_format("%s:%s:%s", test_built(""), test_built("targets"), getenv("PATH"));

    pid_t pid = fork();
    ck_assert_int_ge(pid, 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* A shell that ran the tests in the background would have left these ignored. */
        signal(SIGINT, SIG_DFL);
        signal(SIGHUP, SIG_DFL);
        signal(SIGPIPE, SIG_DFL);
        setenv("PATH", path, 1);
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        dup2(err, STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    close(input[0]);
    close(output[1]);
    return (struct child){pid, fdopen(input[1], "w"), fdopen(output[0], "r"), err_path};
}

struct child child_start(const char *format, ...)
{
    return start(test_format("exec %s", COMMAND_FROM(format)));
}

char *child_read_line(struct child *child)
{
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length = getline(&line, &capacity, child->out);
    test_keep(line);
    ck_assert_msg(length > 0, "the child ended early: %.3000s", test_read_file(child->err_path));
    line[strcspn(line, "\n")] = '\0';
    return line;
}

struct result child_finish(struct child *child)
{
    struct result result = {0};
    stream_close(&child->in);
    size_t size;
    FILE *collected = open_memstream(&result.out, &size);
    char buffer[BUFSIZ];
    for (size_t got; (got = fread(buffer, 1, sizeof buffer, child->out)) > 0;)
        fwrite(buffer, 1, got, collected);
    fclose(collected);
    test_keep(result.out);
    stream_close(&child->out);
    child->in = child->out = NULL;

    int status;
    ck_assert_int_eq(waitpid(child->pid, &status, 0), child->pid);
    result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    result.err = test_read_file(child->err_path);
    /* A sanitizer's status could pass for an expected failure. */
    ck_assert_msg(!strstr(result.err, "Sanitizer"), "%.8000s", result.err);
    return result;
}

struct result run(const char *format, ...)
{
    struct child child = start(COMMAND_FROM(format));
    return child_finish(&child);
}

struct result run_ok(const char *format, ...)
{
    const char *command = COMMAND_FROM(format);
    struct child child = start(command);
    struct result result = child_finish(&child);
    ck_assert_msg(result.status == 0, "'%s' gave status %d:\n%.3000s", command, result.status,
                  result.err);
    return result;
}
