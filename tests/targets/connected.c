/* connected FAMILY WAIT SERVER: a client called "waiter" waits on a connection to a process called
 * "peer".
 *   FAMILY  unix, ipv4, ipv6, or dual (from IPv4 to an IPv6 socket)
 *   WAIT    recv, send, poll, select, epoll, woken (poll, with ways to wake itself), or mixed
 * (poll, with a pipe from another process too) SERVER  silent, deaf (never accepts), full (nor has
 * room in its queue), reading, polling, shared (with many children), or threaded (a reading thread
 * for each of many clients) */
#include <arpa/inet.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "settled.h"

enum { LIFE_SECONDS = 60, MANY = 12 };

static char buffer[1 << 24];

static union {
    struct sockaddr any;
    struct sockaddr_un local;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
} address;
static socklen_t address_size;

static int must(long result)
{
    if (result < 0) {
        perror("connected");
        exit(1);
    }
    return (int)result;
}

static int is(const char *word, const char *wanted)
{
    return strcmp(word, wanted) == 0;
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

static int listen_on(const char *family, int backlog)
{
    address_size = sizeof address.ipv6;
    if (is(family, "unix"))
        address.local = (struct sockaddr_un){AF_UNIX, "server.sock"};
    else if (is(family, "ipv4"))
        address.ipv4 = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    else
        inet_pton(address.any.sa_family = AF_INET6, is(family, "dual") ? "::ffff:127.0.0.1" : "::1",
                  &address.ipv6.sin6_addr);
    int listener = must(socket(address.any.sa_family, SOCK_STREAM, 0));
    must(bind(listener, &address.any, address_size));
    must(listen(listener, backlog));
    must(getsockname(listener, &address.any, &address_size));
    if (is(family, "dual"))
        address.ipv4 = (struct sockaddr_in){AF_INET, address.ipv6.sin6_port,
                                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return listener;
}

static int connect_to_server(void)
{
    int fd = must(socket(address.any.sa_family, SOCK_STREAM, 0));
    must(connect(fd, &address.any, address_size));
    return fd;
}

static void wait_on(int fd, const char *how)
{
    struct pollfd watched[4] = {{fd, POLLIN, 0}, {.fd = -1}, {.fd = -1}, {.fd = -1}};
    int ends[2];
    if (is(how, "recv")) {
        must(recv(fd, buffer, 1, 0));
    } else if (is(how, "send")) {
        must(send(fd, buffer, sizeof buffer, 0));
    } else if (is(how, "select")) {
        fd_set readable;
        FD_ZERO(&readable);
        FD_SET(fd, &readable);
        must(select(fd + 1, &readable, NULL, NULL, NULL));
    } else if (is(how, "epoll")) {
        struct epoll_event event = {.events = EPOLLIN};
        int epoll = must(epoll_create1(0));
        must(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
        must(epoll_wait(epoll, &event, 1, -1));
    } else if (is(how, "woken")) {
        watched[1] = (struct pollfd){must(eventfd(0, 0)), POLLIN, 0};
        must(pipe(ends));
        watched[2] = (struct pollfd){ends[0], POLLIN, 0};
        must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
        watched[3] = (struct pollfd){ends[0], POLLIN, 0};
    } else if (is(how, "mixed")) {
        watched[1] = (struct pollfd){STDIN_FILENO, POLLIN, 0};
    }
    must(poll(watched, 4, -1));
}

static void *serve_one(void *fd)
{
    wait_on(*(int *)fd, "recv");
    return NULL;
}

static _Noreturn void serve_many(int listener)
{
    static int fds[MANY + 1];
    for (int i = 0; i < MANY; i++) {
        if (must(fork()) == 0) {
            become("client");
            connect_to_server();
            idle();
        }
    }
    for (int i = 0; i <= MANY; i++) {
        fds[i] = must(accept(listener, NULL, NULL));
        must(-pthread_create(&(pthread_t){0}, NULL, serve_one, &fds[i]));
    }
    say_ready_when_settled();
    idle();
}

static _Noreturn void serve(int listener, const char *how)
{
    become("peer");
    if (is(how, "threaded"))
        serve_many(listener);
    int fd = is(how, "deaf") || is(how, "full") ? -1 : must(accept(listener, NULL, NULL));
    for (int i = 0; is(how, "shared") && i < MANY; i++) {
        if (must(fork()) == 0) {
            become("sharer");
            idle();
        }
    }
    say("ready");
    if (is(how, "reading") || is(how, "polling"))
        wait_on(fd, is(how, "reading") ? "recv" : "poll");
    idle();
}

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    int listener = listen_on(words[1], is(words[3], "full") ? 0 : 2 * MANY);
    if (must(fork()) == 0)
        serve(listener, words[3]);
    close(listener);
    become("waiter");
    if (is(words[3], "full"))
        connect_to_server();
    wait_on(connect_to_server(), words[2]);
    return 1;
}
