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
    bool has_news;                 /* found since the last refresh */
};

void listeners_clear(struct listeners *listeners);

/* Reads each table again, if a listener in it has exited or its cost allows. True if a listener is
 * new. */
bool listeners_refresh(struct listeners *listeners);

/* Whether the process has one of them open. For a young one, which may be a server that has just
 * started, its table is read again, at most once between refreshes. */
bool listeners_include(struct listeners *listeners, pid_t pid, bool is_young);

/* Whether there is any, even if no process was found to have it. */
bool listeners_exist(const struct listeners *listeners);
