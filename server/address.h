/* Where the server listens. */
#pragma once

#include <netdb.h>

#include "server/socket_file.h"

struct address {
    struct socket_file file; /* if it has a path, the other fields are unused */
    char host[NI_MAXHOST];   /* a name or an address, without brackets */
    char port[NI_MAXSERV];
    bool is_loopback; /* known once it listens */
};

/* Reads HOST:PORT, [IPV6]:PORT, a PORT on 127.0.0.1, or unix:PATH. Borrows `text`. */
bool address_parse(const char *text, struct address *address, struct error *error);

/* Gives a listening socket, or -1. Port 0 is replaced by the one that the kernel picked.
 * `store` is as for socket_file_listen(). */
int address_listen(struct address *address, const struct stat *store, struct error *error);

/* HOST:PORT, as in a URL, or unix:PATH. The caller frees it. */
char *address_show(const struct address *address);
