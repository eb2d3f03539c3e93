/* A redis-server of our own, and a client that keeps it busy while using little CPU itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A batch is this many SETs, over 100,000 keys, and a TIME. */
enum { REDIS_BATCH_SETS = 32 };

struct redis_load {
    pid_t server;
    int socket;
    char *requests; /* sent over and over */
    size_t size, sent;

    /* Where we are in the replies: */
    bool is_in_line, is_number, has_seconds;
    int64_t number, seconds;
};

struct redis_load redis_load_start(void);
void redis_load_end(struct redis_load *load);

/* Loads it for that long. Unless `times` is NULL, adds to that array the server's clock, in
 * microseconds, at the end of each batch. */
void redis_load_run(struct redis_load *load, int64_t duration, int64_t **times);
