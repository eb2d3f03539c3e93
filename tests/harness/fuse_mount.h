/* A mount that can be made to hang. It shows the files of the directory "files" under "mnt", both
 * in the test's directory. Its server is killed when the test ends, however it ends, and that
 * frees whatever still waits for it. */
#pragma once

#include "tests/harness/child.h"

/* Moves the test into a mount namespace of its own, so call it before starting any process or
 * thread. Skips the test without root or FUSE. Copy files into "files" afterwards. */
struct child fuse_mount_start(void);

/* From now on every lookup, stat(), open(), close() and read of an uncached page waits. All but the
 * last ignore SIGKILL. The test's own calls wait too. */
void fuse_mount_hang(struct child *mount);

/* Only reads of uncached pages wait, as when a client still has the files' attributes. */
void fuse_mount_hang_reads(struct child *mount);

/* Answers the requests that wait, and all later ones. */
void fuse_mount_recover(struct child *mount);

/* The same, but each later answer takes this long. */
void fuse_mount_slow_down(struct child *mount, int milliseconds);

/* How many requests have come since it hung. */
int fuse_mount_count_waiting(struct child *mount);

/* Returns once a request waits. */
void fuse_mount_await_request(struct child *mount);

/* Drops the cached pages of a file such as "mnt/library.so", mapped or not. Call it before
 * fuse_mount_hang(). */
void fuse_mount_drop_pages(const char *path);
