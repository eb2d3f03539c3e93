#include "target/live/cgroups.h"

#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/live/mounts.h"
#include "target/live/proxied_file.h"

char *cgroups_read(pid_t pid)
{
    return proxied_file_read(proc_path("/proc/%d/cgroup", pid));
}

/* A container may have only its own part of the tree mounted. */
static bool add_upwards(struct cgroup **cgroups, const struct mount_entry *mount, const char *path,
                        bool is_v2)
{
    const char *part = text_path_within(mount->root, path);
    if (!part)
        return false;
    SCOPED(pointer_free) char *below = memory_copy_text(strcmp(part, "/") == 0 ? "" : part);
    for (char *end = strchr(below, '\0'); end; end = strrchr(below, '/')) {
        *end = '\0';
        arrput(*cgroups, ((struct cgroup){memory_format("%s%s", mount->point, below), is_v2}));
    }
    return true;
}

/* A line is "ID:CONTROLLERS:PATH". */
bool cgroups_take_line(char **rest, struct cgroup_line *line)
{
    while ((line->path = strsep(rest, "\n"))) {
        strsep(&line->path, ":");
        line->controllers = strsep(&line->path, ":");
        if (line->path)
            return true;
    }
    return false;
}

struct cgroup *cgroups_find(const char *text, const char *controller)
{
    struct cgroup *cgroups = NULL;
    SCOPED(pointer_free) char *copy = memory_copy_text(text ? text : "");
    SCOPED(mounts_clear) struct mounts mounts = mounts_read(getpid());
    char *rest = copy;
    for (struct cgroup_line line; cgroups_take_line(&rest, &line);) {
        bool is_v2 = !*line.controllers;
        /* A path with ".." is outside our cgroup namespace. */
        if (strstr(line.path, "/..") || (!is_v2 && !text_list_has(line.controllers, controller)))
            continue;
        array_each(mount, mounts.all)
            if (strcmp(mount->type, is_v2 ? "cgroup2" : "cgroup") == 0 &&
                (is_v2 || text_list_has(mount->options, controller)) &&
                add_upwards(&cgroups, mount, line.path, is_v2))
                break;
    }
    return cgroups;
}

void cgroups_free(struct cgroup **cgroups)
{
    array_each(cgroup, *cgroups)
        free(cgroup->folder);
    arrfree(*cgroups);
}

bool cgroup_read_file(const struct cgroup *cgroup, const char *name, char *text, size_t size)
{
    SCOPED(pointer_free) char *path = memory_format("%s/%s", cgroup->folder, name);
    return proc_read(AT_FDCWD, path, text, size);
}

bool cgroup_read_cpu(const struct cgroup *cgroup, struct cgroup_cpu *cpu)
{
    char text[PROC_STAT_SIZE], *rest;
    *cpu = (struct cgroup_cpu){0};
    /* "QUOTA PERIOD" in version 2. With no limit the quota is "max" there, and -1 in version 1. */
    if (!cgroup_read_file(cgroup, cgroup->is_v2 ? "cpu.max" : "cpu.cfs_quota_us", text,
                          sizeof text))
        return false;
    int64_t quota = strtoll(text, &rest, 10);
    if (quota <= 0)
        return true;
    if (!cgroup->is_v2 && !cgroup_read_file(cgroup, "cpu.cfs_period_us", rest = text, sizeof text))
        return false;
    int64_t period = strtoll(rest, NULL, 10);
    const char *key = cgroup->is_v2 ? "throttled_usec " : "throttled_time ";
    if (period <= 0 || !cgroup_read_file(cgroup, "cpu.stat", text, sizeof text) ||
        !(rest = strstr(text, key)))
        return false;
    *cpu =
        (struct cgroup_cpu){(double)quota / (double)period, strtoll(rest + strlen(key), NULL, 10) *
                                                                (cgroup->is_v2 ? MICROSECOND : 1)};
    return true;
}
