#include "tests/bench/redis_load.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/random.h"
#include "base/scope.h"
#include "tests/bench/sampled.h"

enum { KEYS = 100000, CONNECTION_TRIES = 500, SEND_BUFFER = 1 << 20 };

/* The socket holds several times as much work as the server does meanwhile. */
#define CLIENT_SLEEP MILLISECOND

static int connect_when_ready(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (int tries = 0; connect(fd, (const struct sockaddr *)address, sizeof *address); tries++) {
        if (tries == CONNECTION_TRIES)
            err(EXIT_FAILURE, "redis-server did not start");
        sampled_sleep(10 * MILLISECOND);
    }
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    return fd;
}

static void write_requests(struct redis_load *load)
{
    SCOPED(stream_close) FILE *out = open_memstream(&load->requests, &load->size);
    uint64_t random = 1;
    for (int i = 1; i <= KEYS; i++) {
        fprintf(out, "*3\r\n$3\r\nSET\r\n$16\r\nkey:%012d\r\n$3\r\nxxx\r\n",
                (int)(random_next(&random) % KEYS));
        if (i % REDIS_BATCH_SETS == 0)
            fputs("*1\r\n$4\r\nTIME\r\n", out);
    }
}

struct redis_load redis_load_start(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char folder[] = "/tmp/stacktap-bench-XXXXXX";
    if (!mkdtemp(folder))
        err(EXIT_FAILURE, "cannot prepare");
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
    /* redis-tools has the server under another name, and it goes by the one that it is given. */
    SCOPED(pointer_free)
    char *serve =
        memory_format("setpriv --pdeathsig KILL bash -c 'exec -a redis-server redis-check-rdb "
                      "--port 0 --unixsocket %s --save \"\"' >/dev/null",
                      address.sun_path);
    struct redis_load load = {.server = bench_start(serve, NULL)};
    load.socket = connect_when_ready(&address);
    unlink(address.sun_path);
    rmdir(folder);
    write_requests(&load);
    return load;
}

void redis_load_end(struct redis_load *load)
{
    kill(load->server, SIGKILL);
    waitpid(load->server, NULL, 0);
    close(load->socket);
    free(load->requests);
}

/* The only lines that start with a digit are TIME's: seconds, and then microseconds. */
static void parse_reply(struct redis_load *load, char byte, int64_t **times)
{
    if (!load->is_in_line) {
        if (byte == '-')
            errx(EXIT_FAILURE, "redis-server refused a command");
        load->is_number = isdigit(byte);
        load->number = 0;
    }
    load->is_in_line = byte != '\n';
    if (!load->is_number)
        return;
    if (isdigit(byte)) {
        load->number = load->number * 10 + (byte - '0');
    } else if (byte == '\n') {
        if (!load->has_seconds)
            load->seconds = load->number;
        else if (times)
            arrput(*times, load->seconds * 1000000 + load->number);
        load->has_seconds = !load->has_seconds;
    }
}

void redis_load_run(struct redis_load *load, int64_t duration, int64_t **times)
{
    for (int64_t end = clock_now() + duration; clock_now() < end; sampled_sleep(CLIENT_SLEEP)) {
        ssize_t length = send(load->socket, load->requests + load->sent, load->size - load->sent,
                              MSG_DONTWAIT | MSG_NOSIGNAL);
        if (length > 0)
            load->sent = (load->sent + (size_t)length) % load->size;
        else if (errno != EAGAIN)
            err(EXIT_FAILURE, "redis-server has ended");
        char replies[1 << 16];
        while ((length = recv(load->socket, replies, sizeof replies, MSG_DONTWAIT)) > 0)
            for (ssize_t i = 0; i < length; i++)
                parse_reply(load, replies[i], times);
    }
}
