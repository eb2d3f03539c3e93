/* Proxies and blockages, with a pipe in place of a hung mount. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/blockage.h"
#include "base/duration.h"
#include "base/scope.h"
#include "base/worker.h"
#include "tests/harness/test.h"

static void tell_pid(void *data, struct proxy_fds *fds)
{
    (void)fds;
    *(pid_t *)data = getpid();
}

static void read_byte(void *data, struct proxy_fds *fds)
{
    *(ssize_t *)data = read(fds->given[0], &(char){0}, 1);
}

static void open_root(void *data, struct proxy_fds *fds)
{
    (void)data;
    fds->result = open("/", O_PATH);
}

static void die(void *data, struct proxy_fds *fds)
{
    (void)data, (void)fds;
    raise(SIGKILL);
}

static pid_t pid_of(struct proxy *proxy)
{
    ck_assert_int_eq(proxy_call(proxy, tell_pid, NULL, SECOND), PROXY_DONE);
    return *(pid_t *)proxy_data(proxy);
}

static bool read_through_proxy(int fd, uint64_t device)
{
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    return blockage_call(&proxy, read_byte, &(struct proxy_fds){{fd, -1}, -1},
                         blockage_of_file(device, "/mnt/file"));
}

TEST(a_proxy_is_another_process_and_is_used_again)
{
    struct proxy *proxy = proxy_acquire();
    pid_t pid = pid_of(proxy);
    ck_assert_int_ne(pid, getpid());
    struct proxy_fds fds = PROXY_NO_FDS;
    struct stat status;
    ck_assert_int_eq(proxy_call(proxy, open_root, &fds, SECOND), PROXY_DONE);
    ck_assert(fstat(fds.result, &status) == 0 && S_ISDIR(status.st_mode));
    proxy_release(&proxy);
    proxy = proxy_acquire();
    ck_assert_int_eq(pid_of(proxy), pid);
}

TEST(a_proxy_holds_none_of_our_pipes)
{
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
    dup2(ends[1], STDERR_FILENO);
    pid_of(proxy_acquire());
    dup2(STDOUT_FILENO, STDERR_FILENO);
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], &(char){0}, 1), 0);
}

TEST(a_proxy_that_dies_is_replaced)
{
    struct proxy *proxy = proxy_acquire();
    pid_t first = pid_of(proxy);
    ck_assert_int_eq(proxy_call(proxy, die, NULL, MINUTE), PROXY_DIED);
    proxy_release(&proxy);
    ck_assert_int_ne(pid_of(proxy_acquire()), first);
}

static void *start_proxy(void *pid)
{
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    *(pid_t *)pid = pid_of(proxy);
    return NULL;
}

TEST(a_proxy_outlives_the_thread_that_started_it)
{
    pid_t pid = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, start_proxy, &pid);
    pthread_join(thread, NULL);
    ck_assert_int_eq(pid_of(proxy_acquire()), pid);
}

TEST(a_blocked_proxy_dies_with_its_killed_parent)
{
    int ends[2], status;
    ck_assert(pipe(ends) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    pid_t parent = fork();
    if (parent == 0) {
        proxy_set_urgency(URGENCY_TICK);
        read_through_proxy(ends[0], 1);
        raise(SIGKILL);
    }
    ck_assert_int_eq(waitpid(parent, NULL, 0), parent);
    ck_assert_int_gt(wait(&status), 0);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

TEST(a_blockage_fails_calls_on_its_own_mount_until_the_first_returns)
{
    int hung[2];
    ck_assert_int_eq(pipe(hung), 0);
    SCOPED(fd_close) int healthy = open("/dev/zero", O_RDONLY);
    ck_assert(!read_through_proxy(hung[0], 1));
    ck_assert(!read_through_proxy(healthy, 1));
    ck_assert(read_through_proxy(healthy, 2));
    ck_assert_uint_eq(blockage_failures(), 2);

    const char *said = "";
    blockage_warn(&(struct warner){test_note_warning, &said});
    blockage_warn(&(struct warner){test_note_warning, &said});
    ck_assert_int_eq(count_occurrences(said, "the mount that holds /mnt/file"), 1);

    ck_assert_uint_eq(blockage_recoveries(), 0);
    close(hung[1]);
    while (blockage_recoveries() == 0)
        usleep(1000);
    ck_assert(read_through_proxy(healthy, 1));
}

TEST(a_blocked_page_cuts_reads_at_its_start_and_only_in_its_process)
{
    enum { PID = 7, PAGE = 0x5000, END = 0x6000 };
    int hung[2];
    ck_assert_int_eq(pipe(hung), 0);
    struct proxy *proxy = proxy_acquire();
    proxy_set_urgency(URGENCY_TICK);
    ck_assert(!blockage_call(&proxy, read_byte, &(struct proxy_fds){{hung[0], -1}, -1},
                             (struct blockage){BLOCKAGE_PAGE, PID, PAGE, .end = END}));
    ck_assert_uint_eq(blockage_readable_size(PID, PAGE - 100, 5000), 100);
    ck_assert_uint_eq(blockage_readable_size(PID, PAGE + 100, 5000), 0);
    ck_assert_uint_eq(blockage_readable_size(PID, END, 5000), 5000);
    ck_assert_uint_eq(blockage_readable_size(PID + 1, PAGE, 5000), 5000);
    blockage_forget_process(PID);
    ck_assert_uint_eq(blockage_readable_size(PID, PAGE, 5000), 5000);
}

static void say_nothing(void *context, FILE *out)
{
    (void)context, (void)out;
}

TEST(a_worker_is_known_to_have_finished_though_sigchld_was_ignored)
{
    signal(SIGCHLD, SIG_IGN);
    SCOPED(worker_clear) struct worker worker = {0};
    ck_assert(worker_start(&worker, say_nothing, NULL) && worker_read(&worker, MINUTE));
    worker_stop(&worker);
    ck_assert(worker.finished);
}
