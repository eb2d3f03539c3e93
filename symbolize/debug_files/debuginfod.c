#include "symbolize/debug_files/debuginfod.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/duration.h"
#include "base/memory.h"

#define PROGRAM "debuginfod-find"

struct debuginfod {
    int64_t time_limit, time_left;
    bool has_complained;
};

struct answer {
    char out[PATH_MAX], err[512];
    bool was_cut; /* by the deadline or a signal */
};

static int spawn(pid_t *child, const char *const arguments[], int out, int err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
    /* We block Ctrl-C while there are samples to save, but it should end a download. */
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure =
        posix_spawnp(child, PROGRAM, &actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* False if the deadline came before the end. */
static bool read_to_end(int fd, char *text, size_t size, int64_t deadline)
{
    for (size_t used = 0;;) {
        struct pollfd input = {fd, POLLIN, 0};
        struct timespec left = duration_to_timespec(deadline - clock_now());
        int ready = ppoll(&input, 1, &left, NULL);
        if (ready < 0 && errno == EINTR)
            continue;
        if (ready <= 0 || used + 1 == size)
            return false;
        ssize_t got = read(fd, text + used, size - 1 - used);
        if (got <= 0)
            return true;
        used += (size_t)got;
    }
}

static bool ask(const char *const arguments[], int64_t deadline, struct answer *answer,
                struct error *error)
{
    int ends[2] = {-1, -1};
    SCOPED(fd_close) int err = memfd_create("stacktap-debuginfod", MFD_CLOEXEC);
    if (err < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, "cannot run " PROGRAM ": %s", strerror(errno));
    SCOPED(fd_close) int out = ends[0];
    pid_t child = 0;
    int failure = spawn(&child, arguments, ends[1], err);
    close(ends[1]);
    if (failure)
        return error_set(error, "cannot run " PROGRAM ": %s; install the package debuginfod",
                         strerror(failure));
    if (!read_to_end(out, answer->out, sizeof answer->out, deadline))
        kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    answer->was_cut = WIFSIGNALED(status);
    if (pread(err, answer->err, sizeof answer->err - 1, 0) < 0)
        answer->err[0] = '\0';
    answer->out[strcspn(answer->out, "\n")] = '\0';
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
    if (!ask((const char *[]){PROGRAM, "--version", NULL}, clock_now() + time_limit, &answer,
             error))
        return NULL;
    struct debuginfod *client = NEW(struct debuginfod);
    client->time_limit = client->time_left = time_limit;
    return client;
}

void debuginfod_destroy(struct debuginfod *client)
{
    free(client);
}

char *debuginfod_fetch(struct debuginfod *client, const char *build_id, const struct warner *warner)
{
    if (client->time_left <= 0)
        return NULL;
    int64_t deadline = clock_now() + client->time_left;
    struct answer answer = {0};
    struct error error;
    if (!ask((const char *[]){PROGRAM, "debuginfo", build_id, NULL}, deadline, &answer, &error)) {
        warner_say(warner, "%s", error.message);
        client->time_left = 0;
        return NULL;
    }
    client->time_left = answer.was_cut ? 0 : deadline - clock_now();
    if (client->time_left <= 0)
        warner_say(warner,
                   "downloads were interrupted, or took over %s; those that finished are cached, "
                   "and '" PROGRAM " debuginfo %s' fetches the next with no limit",
                   duration_show(client->time_limit).text, build_id);
    if (answer.was_cut)
        return NULL;
    if (*answer.out)
        return memory_copy_text(answer.out);
    if (!strstr(answer.err, strerror(ENOENT)) && !client->has_complained) {
        warner_say(warner, PROGRAM " failed (%.*s); check DEBUGINFOD_URLS",
                   (int)strcspn(answer.err, "\n"), answer.err);
        client->has_complained = true;
    }
    return NULL;
}
