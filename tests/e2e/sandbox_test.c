/* What a parse worker cannot do, and what its parent makes of one that misbehaves. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/parse_worker.h"
#include "base/scope.h"
#include "symbolize/dwarf/dwo_opener.h"
#include "tests/harness/child.h"
#include "tests/harness/require.h"
#include "tests/harness/test.h"

typedef bool answer_function(void *context, const void *question, size_t size, FILE *out);

static const char *warnings = "";
static const struct warner warner = {test_note_warning, &warnings};

static struct parse_job job_of(answer_function *answer, void *context)
{
    return (struct parse_job){.answer = answer,
                              .context = context,
                              .place = file_place_named("the test's place"),
                              .largest_answer = 4096,
                              .warner = &warner};
}

static const char *text_from(struct parse_worker *worker, struct parse_job job,
                             const char *question)
{
    ck_assert_int_eq(parse_worker_ask(worker, &job, question, strlen(question)), PARSE_ANSWERED);
    return test_format("%.*s", (int)(worker->answer.end - worker->answer.at), worker->answer.at);
}

static bool echo(void *context, const void *question, size_t size, FILE *out)
{
    (void)context;
    return fwrite(question, 1, size, out) == size;
}

/* All of these are the test's own. */
struct goals {
    pid_t child;
    int socket;
    struct sockaddr_un listener;
};

#define EXPECT_DENIED(call)                   \
    if ((long)(call) != -1 || errno != EPERM) \
    fprintf(out, "%s\n", #call)

static bool list_allowed_calls(void *context, const void *question, size_t size, FILE *out)
{
    (void)question, (void)size;
    struct goals *goals = context;
    struct iovec byte = {(char[]){0}, 1};
    struct stat status;
    EXPECT_DENIED(open("secret", O_RDONLY));
    EXPECT_DENIED(stat("secret", &status));
    EXPECT_DENIED(unlink("secret"));
    EXPECT_DENIED(ptrace(PTRACE_SEIZE, goals->child, NULL, NULL));
    EXPECT_DENIED(process_vm_readv(goals->child, &byte, 1, &byte, 1, 0));
    EXPECT_DENIED(kill(goals->child, 0));
    EXPECT_DENIED(fcntl(goals->socket, F_SETOWN, goals->child));
    EXPECT_DENIED(ioctl(goals->socket, FIONREAD, &(int){0}));
    EXPECT_DENIED(socket(AF_UNIX, SOCK_STREAM, 0));
    EXPECT_DENIED(connect(goals->socket, (void *)&goals->listener, sizeof goals->listener));
    EXPECT_DENIED(sendmsg(goals->socket, &(struct msghdr){0}, 0));
    EXPECT_DENIED(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    EXPECT_DENIED(execl("/bin/true", "true", NULL));
    EXPECT_DENIED(fork());
    return fstat(goals->socket, &status) == 0;
}

TEST(a_worker_can_neither_open_trace_nor_connect)
{
    test_write_file("secret", "text");
    struct goals goals = {
        child_start("cat").pid, socket(AF_UNIX, SOCK_STREAM, 0), {AF_UNIX, "own"}};
    SCOPED(fd_close) int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert(!bind(listener, (void *)&goals.listener, sizeof goals.listener) &&
              !listen(listener, 1));
    struct parse_job job = job_of(list_allowed_calls, &goals);
    job.kept = &goals.socket;
    job.kept_count = 1;
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    ck_assert_str_eq(text_from(&worker, job, ""), "");
    ck_assert_int_eq(connect(goals.socket, (void *)&goals.listener, sizeof goals.listener), 0);
}

static const char *status_of(const struct parse_worker *worker)
{
    return run_ok("cat /proc/%d/status", worker->process.pid).out;
}

TEST(a_worker_has_no_capabilities_and_none_of_our_descriptors)
{
    require_root();
    SCOPED(fd_close) int ours = open(".", O_RDONLY);
    ck_assert_int_ge(ours, 0);
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    ck_assert_str_eq(text_from(&worker, job_of(echo, NULL), "hello"), "hello");
    const char *const lines[] = {"CapPrm:\t0000000000000000", "CapEff:\t0000000000000000",
                                 "CapAmb:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_contains(status_of(&worker), lines[i]);
    ck_assert_str_eq(run_ok("readlink /proc/%d/fd/* | cut -d: -f1 | sort", worker.process.pid).out,
                     "/dev/null\n/dev/null\n/dev/null\nsocket\n");
}

TEST(where_filters_are_refused_a_worker_still_drops_its_capabilities)
{
    scmp_filter_ctx container = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(container, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(seccomp), 0);
    seccomp_rule_add(container, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(prctl), 1,
                     SCMP_A0(SCMP_CMP_EQ, PR_SET_SECCOMP, 0));
    ck_assert_int_eq(seccomp_load(container), 0);
    seccomp_release(container);
    for (int i = 0; i < 2; i++) {
        SCOPED(parse_worker_stop) struct parse_worker worker = {0};
        ck_assert_str_eq(text_from(&worker, job_of(echo, NULL), "hello"), "hello");
        assert_contains(status_of(&worker), "CapPrm:\t0000000000000000");
    }
    ck_assert_int_eq(count_occurrences(warnings, "seccomp filters are refused"), 1);
}

static void start_opener(void *context)
{
    (void)context;
    dwo_opener_start();
}

static bool try_to_open(void *context, const void *path, size_t size, FILE *out)
{
    (void)context, (void)size;
    SCOPED(fd_close) int fd = open(path, O_RDWR);
    return fputs(fd < 0 ? "refused" : write(fd, "x", 1) < 0 ? "readable" : "writable", out) >= 0;
}

TEST(the_opener_of_dwo_files_hands_over_only_object_files)
{
    run_ok("echo 'int main(void) { return 0; }' >a.c && cc -c a.c && cc a.o && seq 99 >text && "
           "mkfifo pipe");
    struct parse_job job = job_of(try_to_open, NULL);
    job.open = start_opener;
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    const char *const names[] = {"a.o", "a.out", "text", "pipe", "."};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        ck_assert_str_eq(text_from(&worker, job, test_keep(realpath(names[i], NULL))),
                         i == 0 ? "readable" : "refused");
}

static const struct parse_packet bad_packets[] = {
    {99, 0},
    {PACKET_ANSWER, 4097},
    {PACKET_ANSWER, UINT32_MAX},
    {PACKET_WARNING, 1 << 20},
    {PACKET_VISIT, 1},
    {PACKET_VISIT, sizeof(struct file_place)}, /* one that it has never been in */
    {PACKET_SLEEP, sizeof(int64_t)},
    {PACKET_SANDBOXED, 1},
};

/* Its real answer follows, and would be taken if the packet were. */
static bool send_first(void *packet, const void *question, size_t size, FILE *out)
{
    (void)question, (void)size, (void)out;
    static const char zeros[8192];
    size_t length = MIN(((struct parse_packet *)packet)->size, sizeof zeros);
    return write(parse_child_socket(), packet, sizeof(struct parse_packet)) > 0 &&
           write(parse_child_socket(), zeros, length) >= 0;
}

TEST_EACH(a_malformed_packet_is_refused, COUNT_OF(bad_packets))
{
    struct parse_worker worker = {0};
    struct parse_job job = job_of(send_first, (void *)&bad_packets[_i]);
    ck_assert_int_eq(parse_worker_ask(&worker, &job, NULL, 0), PARSE_CRASHED);
    ck_assert_int_eq(worker.process.pid, 0);
}

static bool warn_often(void *context, const void *question, size_t size, FILE *out)
{
    for (int i = 0; i < 1000; i++)
        warner_say(&parse_child_warner, "odd\033[2J\n");
    return echo(context, question, size, out);
}

TEST(a_workers_warnings_are_cleaned_and_few)
{
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    text_from(&worker, job_of(warn_often, NULL), "");
    ck_assert_int_eq(count_occurrences(warnings, "odd\uFFFD[2J\uFFFD\n"), 64);
}

static _Noreturn void sleep_for_good(void)
{
    for (uint32_t word = 0;;)
        syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL);
}

static void hang_in_folder(void *context)
{
    (void)context;
    struct file_place place = file_place_named("the folder");
    if (parse_child_visit(&place))
        sleep_for_good();
}

TEST(a_place_that_hangs_is_left_out_by_later_workers)
{
    struct parse_job job = job_of(echo, NULL);
    job.open = hang_in_folder;
    for (int i = 0; i < 5; i++) {
        SCOPED(parse_worker_stop) struct parse_worker worker = {0};
        ck_assert_str_eq(text_from(&worker, job, "hello"), "hello");
        ck_assert(worker.is_partial);
    }
    ck_assert_int_eq(count_occurrences(warnings, "the folder does not answer"), 1);
}

static void spin(void *context)
{
    (void)context;
    while (clock_now())
        continue;
}

TEST(a_signal_ends_the_wait_for_a_busy_worker)
{
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    raise(SIGTERM);
    struct parse_job job = job_of(echo, NULL);
    job.prepare = spin;
    struct parse_worker worker = {0};
    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(parse_worker_ask(&worker, &job, NULL, 0), PARSE_UNAVAILABLE);
    ck_assert_int_eq(count_occurrences(warnings, "a signal cut"), 1);
}
