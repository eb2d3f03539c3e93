/* blocked_on SCENARIO: blocks in the kernel in a thread called "waiter". A second process, if there
 * is one, is called "peer". Nothing blocks on a standard stream, so no wait leads out of these. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "target.h"

enum { LIFE_SECONDS = 60 };

static char buffer[1 << 20];

static int must(long result)
{
    if (result < 0) {
        perror("blocked_on");
        exit(1);
    }
    return (int)result;
}

static _Noreturn void idle(void)
{
    for (;;)
        pause();
}

static void become(const char *name)
{
    alarm(LIFE_SECONDS);
    allow_tracing();
    prctl(PR_SET_NAME, name);
}

static void ready(void)
{
    become("waiter");
    say("ready");
}

/* Like fork(), but the parent goes on only once the child has called started(). */
static int start_pipe[2];

static pid_t fork_as(const char *name)
{
    must(pipe(start_pipe));
    pid_t child = must(fork());
    if (child)
        must(read(start_pipe[0], buffer, 1));
    else
        become(name);
    return child;
}

static void started(void)
{
    must(write(start_pipe[1], "", 1));
}

/* It keeps every descriptor but one. */
static pid_t fork_idler(const char *name, int unwanted)
{
    pid_t child = fork_as(name);
    if (child)
        return child;
    close(unwanted);
    started();
    idle();
}

static void full_pipe(void)
{
    int ends[2];
    must(pipe(ends));
    fork_idler("peer", ends[1]);
    close(ends[0]);
    fork_idler("bystander", -1);
    ready();
    must(write(ends[1], buffer, sizeof buffer));
}

static void pipe_cycle(void)
{
    int down[2], up[2];
    must(pipe(down));
    must(pipe(up));
    pid_t child = fork_as("peer");
    close(child ? down[0] : down[1]);
    close(child ? up[1] : up[0]);
    (child ? ready : started)();
    must(read(child ? up[0] : down[0], buffer, 1));
}

static void fill_from_child(const int ends[2])
{
    pid_t child = fork_as("peer");
    close(ends[child != 0]);
    if (child) {
        ready();
        must(waitpid(child, NULL, 0));
    } else {
        started();
        must(write(ends[1], buffer, sizeof buffer));
    }
}

static void unread_child(void)
{
    int ends[2];
    must(pipe(ends));
    fill_from_child(ends);
}

/* Only root may then inspect it. */
static void become_secret(void)
{
    become("secret");
    prctl(PR_SET_DUMPABLE, 0);
}

static void fork_secret(void)
{
    if (fork_as("secret"))
        return;
    become_secret();
    started();
    idle();
}

static void secret_child(void)
{
    int ends[2];
    must(pipe(ends));
    fork_secret();
    fill_from_child(ends);
}

static void secret_orphan(void)
{
    int ends[2];
    must(pipe(ends));
    pid_t middle = must(fork());
    if (!middle) {
        must(setsid());
        fork_secret();
        _exit(0);
    }
    must(waitpid(middle, NULL, 0));
    fill_from_child(ends);
}

static void secret_parent(void)
{
    int ends[2];
    must(pipe(ends));
    become_secret();
    if (must(fork()))
        idle();
    prctl(PR_SET_DUMPABLE, 1);
    fill_from_child(ends);
}

static void secret_zombie(void)
{
    int ends[2];
    must(pipe(ends));
    pid_t child = must(fork());
    if (!child) {
        become_secret();
        _exit(0);
    }
    must(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT));
    fill_from_child(ends);
}

static void lone_pipe(void)
{
    int ends[2];
    must(pipe(ends));
    ready();
    must(read(ends[0], buffer, 1));
}

static void handled_pipe(void)
{
    signal(SIGUSR1, _exit);
    lone_pipe();
}

static void own_fifo(void)
{
    must(mkfifo("fifo", 0600));
    int fd = must(open("fifo", O_RDWR));
    ready();
    must(read(fd, buffer, 1));
}

static void unopened_fifo(void)
{
    must(mkfifo("fifo", 0600));
    ready();
    must(open("fifo", O_RDONLY));
}

static int open_lock(const char *path)
{
    return must(open(path, O_RDWR | O_CREAT, 0600));
}

static void crossed_flocks(void)
{
    int first = open_lock("first.lock");
    must(flock(first, LOCK_EX));
    if (fork_as("peer")) {
        ready();
        must(flock(open_lock("second.lock"), LOCK_EX));
    } else {
        close(first);
        must(flock(open_lock("second.lock"), LOCK_EX));
        started();
        must(flock(open_lock("first.lock"), LOCK_EX));
    }
}

static void inherited_flock(void)
{
    pid_t taker = must(fork());
    if (!taker) {
        must(flock(open_lock("job.lock"), LOCK_EX));
        fork_idler("peer", -1);
        _exit(0);
    }
    must(waitpid(taker, NULL, 0));
    ready();
    must(flock(open_lock("job.lock"), LOCK_SH));
}

static void lock_range(int command, off_t start, off_t length)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    must(fcntl(open_lock("table"), command, &range));
}

static void fork_range_holder(const char *name, int command, off_t start)
{
    if (fork_as(name))
        return;
    lock_range(command, start, 10);
    started();
    idle();
}

static void ranges(int command)
{
    fork_range_holder("bystander", command, 0);
    fork_range_holder("peer", command, 10);
    ready();
    lock_range(command, 10, 5);
}

static void posix_range(void)
{
    ranges(F_SETLKW);
}

static void ofd_range(void)
{
    ranges(F_OFD_SETLKW);
}

static int listen_at(struct sockaddr *address, socklen_t size)
{
    int listener = must(socket(address->sa_family, SOCK_STREAM, 0));
    must(bind(listener, address, size));
    must(listen(listener, 1));
    must(getsockname(listener, address, &size));
    return listener;
}

static void silent_peer(struct sockaddr *address, socklen_t size)
{
    int listener = listen_at(address, size);
    int client = must(socket(address->sa_family, SOCK_STREAM, 0));
    must(connect(client, address, size));
    int server = must(accept(listener, NULL, NULL));
    fork_idler("peer", client);
    close(server);
    ready();
    must(recv(client, buffer, 1, 0));
}

static struct sockaddr_in loopback(void)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void tcp_peer(void)
{
    struct sockaddr_in address = loopback();
    silent_peer((struct sockaddr *)&address, sizeof address);
}

static void unix_peer(void)
{
    struct sockaddr_un address = {AF_UNIX, "server.sock"};
    silent_peer((struct sockaddr *)&address, sizeof address);
}

static int tcp_listener(void)
{
    struct sockaddr_in address = loopback();
    return listen_at((struct sockaddr *)&address, sizeof address);
}

static void in_accept(void)
{
    int listener = tcp_listener();
    ready();
    must(accept(listener, NULL, NULL));
}

static void in_epoll(void)
{
    int epoll = must(epoll_create1(0));
    struct epoll_event event = {.events = EPOLLIN};
    for (int i = 0; i < 20; i++)
        must(epoll_ctl(epoll, EPOLL_CTL_ADD, tcp_listener(), &event));
    ready();
    must(epoll_wait(epoll, &event, 1, -1));
}

static void in_poll(void)
{
    struct pollfd watched[] = {{.fd = -1}, {.fd = tcp_listener(), .events = POLLIN}};
    ready();
    must(poll(watched, 2, 50000));
}

static void in_select(void)
{
    int listener = tcp_listener();
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(listener, &readable);
    ready();
    must(select(listener + 1, &readable, NULL, NULL, NULL));
}

static void one_child(void)
{
    fork_idler("bystander", -1);
    pid_t child = fork_idler("peer", -1);
    ready();
    must(waitpid(child, NULL, 0));
}

static void any_child(void)
{
    fork_idler("peer", -1);
    fork_idler("peer", -1);
    ready();
    must(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED));
}

static void in_vfork(void)
{
    fork_idler("bystander", -1);
    ready();
    /* NOLINTBEGIN(clang-analyzer-*): a child that lingers is the point */
    if (vfork() == 0) {
        become("peer");
        idle();
    }
    /* NOLINTEND(clang-analyzer-*) */
}

static void in_sleep(void)
{
    ready();
    nanosleep(&(struct timespec){.tv_sec = 50}, NULL);
}

static void until_a_time(void)
{
    ready();
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){.tv_sec = time(NULL) + 50},
                    NULL);
}

static void on_udp(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int own = must(socket(AF_INET, SOCK_DGRAM, 0));
    must(bind(own, (struct sockaddr *)&address, sizeof address));
    ready();
    must(recv(own, buffer, 1, 0));
}

static void on_terminal(void)
{
    int master = must(posix_openpt(O_RDWR | O_NOCTTY));
    must(unlockpt(master));
    int terminal = must(open(ptsname(master), O_RDWR | O_NOCTTY));
    ready();
    must(read(terminal, buffer, 1));
}

static void *stand_by(void *unused)
{
    (void)unused;
    idle();
}

static void own_pipe(void)
{
    int ends[2];
    pthread_t bystander;
    must(pipe(ends));
    must(-pthread_create(&bystander, NULL, stand_by, NULL));
    ready();
    must(read(ends[0], buffer, 1));
}

static void in_sigwait(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    ready();
    sigwaitinfo(&set, NULL);
}

static void traced(void)
{
    allow_tracing();
    if (!fork_as("peer")) {
        must(ptrace(PTRACE_SEIZE, getppid(), NULL, NULL));
        started();
        idle();
    }
    ready();
    raise(SIGUSR1);
}

static void spin(void)
{
    ready();
    burn_until(seconds_now() + LIFE_SECONDS);
}

#define SCENARIO(name) \
    {                  \
#name, name    \
    }

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    SCENARIO(full_pipe),     SCENARIO(pipe_cycle),     SCENARIO(own_fifo),
    SCENARIO(unopened_fifo), SCENARIO(crossed_flocks), SCENARIO(inherited_flock),
    SCENARIO(posix_range),   SCENARIO(ofd_range),      SCENARIO(tcp_peer),
    SCENARIO(unix_peer),     SCENARIO(in_accept),      SCENARIO(in_epoll),
    SCENARIO(in_poll),       SCENARIO(in_select),      SCENARIO(one_child),
    SCENARIO(any_child),     SCENARIO(in_vfork),       SCENARIO(in_sleep),
    SCENARIO(in_sigwait),    SCENARIO(spin),           SCENARIO(traced),
    SCENARIO(until_a_time),  SCENARIO(on_udp),         SCENARIO(on_terminal),
    SCENARIO(own_pipe),      SCENARIO(unread_child),   SCENARIO(secret_child),
    SCENARIO(secret_orphan), SCENARIO(secret_parent),  SCENARIO(secret_zombie),
    SCENARIO(lone_pipe),     SCENARIO(handled_pipe),
};

int main(int count, char **words)
{
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(words[1], scenarios[i].name) == 0)
            scenarios[i].run();
    return 1;
}
