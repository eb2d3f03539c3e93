/* Where the server listens. */
#pragma once

#include <netdb.h>

#include "base/error.h"

struct address {
    char host[NI_MAXHOST]; /* a name or an address, without brackets */
    char port[NI_MAXSERV];
    bool is_loopback; /* known once it listens */
};

/* Reads HOST:PORT, [IPV6]:PORT, or a PORT on 127.0.0.1. */
bool address_parse(const char *text, struct address *address, struct error *error);

/* Gives a listening socket, or -1. Port 0 is replaced by the one that the kernel picked. */
int address_listen(struct address *address, struct error *error);

/* HOST:PORT, as in a URL. The caller frees it. */
char *address_show(const struct address *address);
