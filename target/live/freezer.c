#include "target/live/freezer.h"

#include "base/array.h"
#include "base/scope.h"
#include "target/live/cgroups.h"

/* A frozen cgroup freezes all below it. The file has "1" only in the one that was told to. */
char *freezer_find(pid_t pid)
{
    SCOPED(pointer_free) char *list = cgroups_read(pid);
    SCOPED(cgroups_free) struct cgroup *cgroups = cgroups_find(list, "freezer");
    array_each(cgroup, cgroups) {
        const char *file = cgroup->is_v2 ? "cgroup.freeze" : "freezer.self_freezing";
        char text[4];
        if (cgroup_read_file(cgroup, file, text, sizeof text) && text[0] == '1')
            return TAKE(cgroup->folder);
    }
    return NULL;
}
