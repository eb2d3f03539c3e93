/* Looks a path up as if a directory were "/": neither ".." nor a symbolic link leads out of it. */
#pragma once

/* An O_PATH descriptor, or -1 with errno set. */
int path_in_root_open(int root, const char *path);

/* The same without openat2(), which came in Linux 5.6 and which some seccomp filters forbid. */
int path_in_root_walk(int root, const char *path);
