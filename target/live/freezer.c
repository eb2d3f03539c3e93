#include "target/live/freezer.h"

#include "base/array.h"
#include "base/scope.h"
#include "target/live/cgroups.h"

/* A frozen cgroup freezes all below it. The file has "1" only in the one that was told to. */
static char *find_folder(const char *list)
{
    SCOPED(cgroups_free) struct cgroup *cgroups = cgroups_find(list, "freezer");
    array_each(cgroup, cgroups) {
        const char *file = cgroup->is_v2 ? "cgroup.freeze" : "freezer.self_freezing";
        char text[4];
        if (cgroup_read_file(cgroup, file, text, sizeof text) && text[0] == '1')
            return TAKE(cgroup->folder);
    }
    return NULL;
}

const char *freezer_find(struct freezer_cache *cache, pid_t pid)
{
    SCOPED(pointer_free) char *list = cgroups_read(pid);
    if (!list)
        return NULL;
    uint32_t id = interner_add(&cache->lists, list, strlen(list));
    if (id == arrlenu(cache->folders))
        arrput(cache->folders, find_folder(list));
    return cache->folders[id];
}

void freezer_cache_clear(struct freezer_cache *cache)
{
    interner_clear(&cache->lists);
    array_each(folder, cache->folders)
        free(*folder);
    arrfree(cache->folders);
}
