/* Opens a file for reading only if it is a regular one. A target chooses what is at a path, and
 * merely opening a device or a FIFO can act or block. Each gives a descriptor, or -1. */
#pragma once

/* `directory` is an open descriptor or AT_FDCWD. */
int regular_file_open(int directory, const char *path);

/* Refuses a symbolic link at the end of the path. */
int regular_file_open_unfollowed(int directory, const char *path);

/* As if `root` were "/": neither ".." nor a symbolic link leads out of it. */
int regular_file_open_in_root(int root, const char *path);

/* A handle is an O_PATH descriptor. It keeps a file within reach as any other does, but closing it
 * asks nothing of the file system, and so cannot hang. Neither call closes its argument. */
int regular_file_handle(int fd);
int regular_file_reopen(int handle);
