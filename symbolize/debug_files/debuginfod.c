#include "symbolize/debug_files/debuginfod.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/parse_child.h"

#define PROGRAM "debuginfod-find"

#define CHARGING_INTERVAL (50 * MILLISECOND)

enum { CANNOT_RUN = 127 };

/* Shared with every worker, since each does its own downloads. */
struct budget {
    _Atomic int64_t time_left;
    atomic_bool has_warned_of_end, has_warned_of_failure;
};

struct debuginfod {
    int64_t time_limit;
    struct budget *budget;
};

struct answer {
    char out[PATH_MAX], err[512];
    bool was_cut; /* by the deadline or a signal */
};

/* Not posix_spawn(), with which a download would outlive its worker. */
static _Noreturn void become_program(const char *const arguments[], int out, int err)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    /* We block Ctrl-C while there are samples to save, but it should end a download. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(PROGRAM, (char *const *)arguments);
    dprintf(STDERR_FILENO, "%s", strerror(errno));
    _exit(CANNOT_RUN);
}

/* False if the time ran out before the end. It is charged as it passes, since we may be killed. */
static bool read_to_end(int fd, char *text, size_t size, struct budget *budget)
{
    for (size_t used = 0; budget->time_left > 0 && used + 1 < size;) {
        int64_t start = clock_now();
        int ready = poll(&(struct pollfd){fd, POLLIN, 0}, 1, CHARGING_INTERVAL / MILLISECOND);
        budget->time_left -= clock_now() - start;
        if (ready <= 0)
            continue;
        ssize_t got = read(fd, text + used, size - 1 - used);
        if (got <= 0)
            return true;
        used += (size_t)got;
    }
    return false;
}

static bool ask(const char *const arguments[], struct budget *budget, struct answer *answer,
                struct error *error)
{
    int ends[2] = {-1, -1};
    SCOPED(fd_close) int err = memfd_create("stacktap-debuginfod", MFD_CLOEXEC);
    if (err < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, "cannot run " PROGRAM ": %s", strerror(errno));
    SCOPED(fd_close) int out = ends[0];
    pid_t child = fork();
    if (child == 0)
        become_program(arguments, ends[1], err);
    close(ends[1]);
    if (child < 0)
        return error_set(error, "cannot run " PROGRAM ": %s", strerror(errno));
    if (!read_to_end(out, answer->out, sizeof answer->out, budget))
        kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    answer->was_cut = WIFSIGNALED(status);
    if (pread(err, answer->err, sizeof answer->err - 1, 0) < 0)
        answer->err[0] = '\0';
    answer->out[strcspn(answer->out, "\n")] = '\0';
    if (WIFEXITED(status) && WEXITSTATUS(status) == CANNOT_RUN)
        return error_set(error, "cannot run " PROGRAM ": %s; install the package debuginfod",
                         answer->err);
    return true;
}

struct debuginfod *debuginfod_create(int64_t time_limit, struct error *error)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")]) {
        error_format(error, "DEBUGINFOD_URLS names no server; set it to the address of your "
                            "distribution's (sudo drops it, unless given -E)");
        return NULL;
    }
    struct answer answer = {0};
    if (!ask((const char *[]){PROGRAM, "--version", NULL},
             &(struct budget){.time_left = time_limit}, &answer, error))
        return NULL;
    struct debuginfod *client = NEW(struct debuginfod);
    client->budget = mmap(NULL, sizeof *client->budget, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (client->budget == MAP_FAILED)
        memory_exhausted();
    client->budget->time_left = client->time_limit = time_limit;
    return client;
}

void debuginfod_destroy(struct debuginfod *client)
{
    if (client)
        munmap(client->budget, sizeof *client->budget);
    free(client);
}

static char *fetch(struct debuginfod *client, const char *kind, const char *build_id,
                   const struct warner *warner)
{
    struct budget *budget = client->budget;
    if (budget->time_left <= 0)
        return NULL;
    parse_child_allow_sleep(MIN(budget->time_left, client->time_limit));
    struct answer answer = {0};
    struct error error;
    bool has_run = ask((const char *[]){PROGRAM, kind, build_id, NULL}, budget, &answer, &error);
    if (!has_run || answer.was_cut)
        budget->time_left = 0;
    bool is_news = budget->time_left <= 0 && !atomic_exchange(&budget->has_warned_of_end, true);
    if (is_news && !has_run)
        warner_say(warner, "%s", error.message);
    else if (is_news)
        warner_say(warner,
                   "downloads were interrupted, or took over %s; those that finished are cached, "
                   "and '" PROGRAM " %s %s' fetches the next with no limit",
                   duration_show(client->time_limit).text, kind, build_id);
    if (!has_run || answer.was_cut)
        return NULL;
    if (*answer.out)
        return memory_copy_text(answer.out);
    if (!strstr(answer.err, strerror(ENOENT)) &&
        !atomic_exchange(&budget->has_warned_of_failure, true))
        warner_say(warner, PROGRAM " failed (%.*s); check DEBUGINFOD_URLS",
                   (int)strcspn(answer.err, "\n"), answer.err);
    return NULL;
}

char *debuginfod_fetch(struct debuginfod *client, const char *build_id, const struct warner *warner)
{
    return fetch(client, "debuginfo", build_id, warner);
}

char *debuginfod_fetch_code(struct debuginfod *client, const char *build_id,
                            const struct warner *warner)
{
    return fetch(client, "executable", build_id, warner);
}
