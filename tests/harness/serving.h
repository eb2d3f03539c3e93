/* Runs `stacktap serve` on a free port of 127.0.0.1, and speaks HTTP to it over bare sockets. */
#pragma once

#include "tests/harness/child.h"

struct server {
    struct child child;
    int port;
};

/* `command` ends in `stacktap serve DIR` and any options. Returns once it listens. */
struct server server_start(const char *command);

#define SERVER_OPEN_WARNING "every local user can read it"

/* Fails the test unless SIGTERM ends it cleanly. Gives what it said after its first line and that
 * warning. */
char *server_stop(struct server *server);

/* A new connection, on which `text` has been sent. */
int server_send(const struct server *server, const char *text);

/* The same with a whole GET request. */
int server_ask(const struct server *server, const char *uri);

/* Texts last until the test ends. */
struct reply {
    int status; /* 0 if the connection was closed without one */
    char *headers, *body;
    size_t size; /* of the body, which is also left in the file "body" */
};

/* Reads to the end, and closes `fd`. */
struct reply reply_read(int fd);

/* Asks and reads, and fails the test on another status. */
struct reply server_get(const struct server *server, const char *uri, int status);
