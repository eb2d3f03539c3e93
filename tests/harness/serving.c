#include "tests/harness/serving.h"

#include <netinet/in.h>
#include <signal.h>

#include "base/scope.h"
#include "tests/harness/test.h"

struct server server_start(const char *command)
{
    struct server server = {child_start("%s --listen 127.0.0.1:0 2>&1", command), 0};
    const char *line = child_read_line(&server.child);
    assert_contains(line, " at http://127.0.0.1:");
    server.port = (int)strtol(strrchr(line, ':') + 1, NULL, 10);
    return server;
}

char *server_stop(struct server *server)
{
    kill(server->child.pid, SIGTERM);
    struct result result = child_finish(&server->child);
    ck_assert_msg(result.status == 0, "status %d: %.3000s", result.status, result.out);
    char *first_end = strchr(result.out, '\n'), *warning = strstr(result.out, SERVER_OPEN_WARNING);
    return warning && warning < first_end ? first_end + 1 : result.out;
}

int server_send(const struct server *server, const char *text)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)server->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    send(fd, text, strlen(text), MSG_NOSIGNAL); /* the server may refuse before the end */
    return fd;
}

int server_ask(const struct server *server, const char *uri)
{
    return server_send(
        server, test_format("GET %s HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n\r\n", uri, server->port));
}

struct reply reply_read(int fd)
{
    char *text, piece[1 << 14];
    size_t size;
    FILE *all = open_memstream(&text, &size);
    for (ssize_t got; (got = read(fd, piece, sizeof piece)) > 0;)
        fwrite(piece, 1, (size_t)got, all);
    fclose(all);
    close(fd);
    char *gap = strstr(test_keep(text), "\r\n\r\n");
    if (!gap)
        return (struct reply){0, text, text, size};
    gap[2] = '\0';
    struct reply reply = {(int)strtol(text + strlen("HTTP/1.1"), NULL, 10), text, gap + 4,
                          size - (size_t)(gap + 4 - text)};
    SCOPED(stream_close) FILE *file = fopen("body", "we");
    if (file)
        fwrite(reply.body, 1, reply.size, file);
    return reply;
}

struct reply server_get(const struct server *server, const char *uri, int status)
{
    struct reply reply = reply_read(server_ask(server, uri));
    ck_assert_msg(reply.status == status, "%.200s gave %d: %.500s", uri, reply.status, reply.body);
    return reply;
}
