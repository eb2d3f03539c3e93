/* A thread's mounts, and which of them a descriptor or a path is on. No mount is touched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Who answers a mount's requests. */
enum mount_server { MOUNT_LOCAL, MOUNT_FUSE, MOUNT_NETWORK };

struct mount_entry {
    int id;
    uint64_t device;
    const char *root;    /* the part of its file system that is mounted */
    const char *point;   /* from the thread's root */
    const char *type;    /* such as "nfs4" or "fuse.sshfs" */
    const char *options; /* of the file system */
    enum mount_server server;
};

struct mounts {
    struct mount_entry *all; /* array */
    char *text;              /* which holds their strings */
};

/* Takes the text of a mountinfo file, which may be NULL. */
struct mounts mounts_parse(char *text);
struct mounts mounts_read(pid_t tid);
void mounts_clear(struct mounts *mounts);

/* Each gives NULL if the mount is not listed. */
const struct mount_entry *mounts_find_device(const struct mounts *mounts, uint64_t device);
const struct mount_entry *mounts_find_descriptor(const struct mounts *mounts, pid_t tid, int fd);

/* By the spelling of an absolute path: symbolic links in it cannot be seen. */
const struct mount_entry *mounts_find_path(const struct mounts *mounts, const char *path);

/* The same for a path that the thread gave with `directory`, a descriptor or AT_FDCWD. */
const struct mount_entry *mounts_find_path_at(const struct mounts *mounts, pid_t tid, int directory,
                                              const char *path);
