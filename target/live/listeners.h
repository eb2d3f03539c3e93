/* The sockets that listen on one port, by TCP or UDP, in every network namespace that a process
 * has been asked about. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Start with only `port` set. */
struct listeners {
    unsigned port;
    struct listener_table *tables; /* array, one for each namespace */
    int64_t next_read_at;
};

void listeners_clear(struct listeners *listeners);

/* Reads the tables again, unless that has cost too much of late. True if a listener is new. */
bool listeners_refresh(struct listeners *listeners);

/* Whether the process has one of them open. */
bool listeners_include(struct listeners *listeners, pid_t pid);

/* Whether there is any, even if no process was found to have it. */
bool listeners_exist(const struct listeners *listeners);
