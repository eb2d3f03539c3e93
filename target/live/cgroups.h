/* A process's cgroups, of either version, as folders in our own mounts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct cgroup {
    char *folder;
    bool is_v2;
};

/* The text of /proc/PID/cgroup, which the caller frees; or NULL. */
char *cgroups_read(pid_t pid);

struct cgroup_line {
    const char *controllers; /* with commas between them; empty for version 2 */
    char *path;
};

/* Cuts the next line off such a text. False if there is none. */
bool cgroups_take_line(char **rest, struct cgroup_line *line);

/* The cgroups that such a text gives for a controller, each followed by those above it. */
struct cgroup *cgroups_find(const char *text, const char *controller);
void cgroups_free(struct cgroup **cgroups);

/* Reads one of its short files. */
bool cgroup_read_file(const struct cgroup *cgroup, const char *name, char *text, size_t size);

struct cgroup_cpu {
    double limit;           /* in CPUs; 0 if there is none, and then nothing else is read */
    int64_t throttled_time; /* so far, summed over CPUs */
};

/* False if the cgroup has gone, or has no such controller. */
bool cgroup_read_cpu(const struct cgroup *cgroup, struct cgroup_cpu *cpu);
