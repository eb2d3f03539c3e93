#include "target/live/freezer.h"

#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/live/mounts.h"
#include "target/live/proc.h"

static const struct version {
    const char *line; /* what comes before the path in /proc/PID/cgroup */
    const char *mount_type;
    const char *file; /* has "1" if this very cgroup was told to freeze */
} versions[] = {
    {"0::/", "cgroup2", "cgroup.freeze"},
    {":freezer:/", "cgroup", "freezer.self_freezing"},
};

/* A frozen cgroup freezes all below it. */
static char *find_upwards(const char *mount, const char *path, const char *file)
{
    SCOPED(pointer_free) char *folder = memory_format("%s/%s", mount, path);
    for (char *end = strchr(folder, '\0'); end >= folder + strlen(mount);
         end = strrchr(folder, '/') ?: folder) {
        *end = '\0';
        SCOPED(pointer_free) char *name = memory_format("%s/%s", folder, file);
        char text[4];
        if (proc_read(AT_FDCWD, name, text, sizeof text) && text[0] == '1')
            return TAKE(folder);
    }
    return NULL;
}

char *freezer_find(pid_t pid)
{
    SCOPED(pointer_free)
    char *text = proc_read_all(AT_FDCWD, proc_path("/proc/%d/cgroup", pid).text, NULL);
    SCOPED(mounts_clear) struct mounts mounts = mounts_read(getpid());
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        for (size_t i = 0; i < COUNT_OF(versions); i++) {
            const char *start = i ? strchr(line, ':') : line;
            /* A path with ".." is outside our cgroup namespace. */
            if (!start || !text_starts_with(start, versions[i].line) || strstr(line, "/.."))
                continue;
            array_each(mount, mounts.all) {
                char *folder = strcmp(mount->type, versions[i].mount_type) == 0
                                   ? find_upwards(mount->point, start + strlen(versions[i].line),
                                                  versions[i].file)
                                   : NULL;
                if (folder)
                    return folder;
            }
        }
    }
    return NULL;
}
