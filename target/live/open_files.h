/* Which processes have a file, pipe or socket open. All of /proc is scanned on first use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct file_identity {
    uint64_t device, inode;
};

struct file_facts {
    struct file_identity identity;
    mode_t type; /* for S_ISFIFO() and the like */
    uint64_t size;
    uid_t owner;
};

/* Neither opens the file nor asks its file system, which may be the one that hangs. */
bool open_file_facts(pid_t tid, int fd, struct file_facts *facts);

struct open_file {
    struct file_identity identity;
    pid_t pid;
    pid_t tid; /* through which /proc shows it: the main thread may have exited */
    int fd;
    mode_t mode; /* S_IRUSR and S_IWUSR, as it is open for them */
};

/* Start with a zeroed one. */
struct open_files {
    struct open_file *all; /* array, by identity and then by process */
    bool is_scanned;
    pid_t *unreadable; /* array: processes that have descriptors, but may not be inspected */
};

/* The descriptors of one file, by process, as an array that the caller frees. Ours are left out. */
struct open_file *open_files_find(struct open_files *files, struct file_identity identity);

void open_files_clear(struct open_files *files);
