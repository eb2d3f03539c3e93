/* A Unix socket to listen on, and its file. The file's permissions decide who may connect. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct socket_file {
    const char *path; /* borrowed */
    struct stat made; /* zeroed until it listens */
};

/* Whether the path fits in a socket's address. */
bool socket_file_check_path(const char *path, struct error *error);

/* Gives a listening socket, or -1. Only our user may connect, and the group of `store` if that may
 * read it. A socket on which nothing listens is replaced, and any other file is left alone. */
int socket_file_listen(struct socket_file *file, const struct stat *store, struct error *error);

/* Removes the file, unless another has taken its place. Call it before closing the socket. */
void socket_file_remove(const struct socket_file *file);
