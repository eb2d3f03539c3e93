/* What the names of a process's cgroups say of it: its systemd unit and its container. Each takes
 * the text of /proc/PID/cgroup, which may be NULL. No mount or container engine is needed. */
#pragma once

#include <stdbool.h>

/* Whether it is in the cgroup at `path` or below it. `controllers` is NULL for any hierarchy, empty
 * for version 2, and else the options of a version 1 mount. */
bool cgroup_names_are_within(const char *text, const char *path, const char *controllers);

/* Whether it is in a unit or slice that matches the glob, and was started by the same systemd as
 * runs in `own_container`, which is NULL for the host. */
bool cgroup_names_have_unit(const char *text, const char *pattern, const char *own_container);

/* The caller frees these two, which are NULL if it is in none. */

/* The container whose id starts with `wanted`, or that has that name; the innermost for NULL. */
char *cgroup_names_container(const char *text, const char *wanted);

/* The innermost service or scope. */
char *cgroup_names_unit(const char *text);

/* How much of a container's id or name to show: an id is shortened as engines do it. */
int cgroup_names_shown_length(const char *container);
