#include "target/live/cgroup_names.h"

#include <fnmatch.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/live/cgroups.h"

enum { ID_DIGITS = 64, TASK_ID_DIGITS = 32, SHOWN_ID = 12 };

/* How engines name a container's cgroup, around its id or name. The first that fits counts. */
static const struct {
    const char *prefix, *suffix;
    bool is_container;
} schemes[] = {
    {"crio-conmon-", "", false}, /* monitors, which run outside it */
    {"libpod-conmon-", "", false},
    {"docker-", ".scope", true},
    {"cri-containerd-", ".scope", true},
    {"nerdctl-", ".scope", true},
    {"crio-", ".scope", true},
    {"crio-", "", true},
    {"libpod-", ".scope", true},
    {"libpod-", "", true},
    {"lxc.payload.", "", true},
    {"machine-", ".scope", true},
    {"systemd-nspawn@", ".service", true},
};

bool cgroup_names_are_within(const char *text, const char *path, const char *controllers)
{
    SCOPED(pointer_free) char *copy = memory_copy_text(text ?: "");
    char *rest = copy;
    for (struct cgroup_line line; cgroups_take_line(&rest, &line);) {
        SCOPED(pointer_free)
        char *first = memory_format("%.*s", (int)strcspn(line.controllers, ","), line.controllers);
        if ((!controllers || text_list_has(controllers, first)) &&
            text_path_within(path, line.path))
            return true;
    }
    return false;
}

/* The parts of each path, outermost first, with a NULL after each path. They are in `*copy`. */
static char **split(const char *text, char **copy)
{
    char **parts = NULL, *rest = *copy = memory_copy_text(text ?: "");
    for (struct cgroup_line line; cgroups_take_line(&rest, &line);) {
        /* systemd puts an underscore before a name that could be taken for the kernel's. */
        for (char *part; (part = strsep(&line.path, "/"));)
            if (*part)
                arrput(parts, part + (*part == '_'));
        arrput(parts, NULL);
    }
    return parts;
}

static bool is_id(const char *container)
{
    /* Amazon's ECS has the task's id, a dash and a number. */
    size_t digits = strspn(container, "0123456789abcdef");
    return digits == ID_DIGITS || (digits == TASK_ID_DIGITS && container[digits] == '-');
}

int cgroup_names_shown_length(const char *container)
{
    return is_id(container) ? SHOWN_ID : (int)strlen(container);
}

static char *container_in(const char *part, const char *parent)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        const char *rest = part + strnlen(part, strlen(schemes[i].prefix));
        if (text_starts_with(part, schemes[i].prefix) && text_ends_with(rest, schemes[i].suffix))
            return schemes[i].is_container
                       ? memory_format("%.*s", (int)(strlen(rest) - strlen(schemes[i].suffix)),
                                       rest)
                       : NULL;
    }
    /* Without systemd it is the bare id, which containerd may put after "SLICE:ENGINE:". */
    const char *id = strrchr(part, ':') ? strrchr(part, ':') + 1 : part;
    return is_id(id) || (parent && strcmp(parent, "lxc") == 0) ? memory_copy_text(id) : NULL;
}

static bool is_wanted(const char *container, const char *wanted)
{
    return !wanted || (is_id(container) ? text_starts_with(container, wanted)
                                        : strcmp(container, wanted) == 0);
}

char *cgroup_names_container(const char *text, const char *wanted)
{
    SCOPED(pointer_free) char *copy = NULL;
    SCOPED(array_free) char **parts = split(text, &copy);
    for (size_t i = arrlenu(parts); i-- > 0;) {
        SCOPED(pointer_free)
        char *container = parts[i] ? container_in(parts[i], i ? parts[i - 1] : NULL) : NULL;
        if (container && is_wanted(container, wanted))
            return TAKE(container);
    }
    return NULL;
}

bool cgroup_names_have_unit(const char *text, const char *pattern, const char *own_container)
{
    SCOPED(pointer_free) char *copy = NULL;
    SCOPED(array_free) char **parts = split(text, &copy);
    bool is_foreign = false;
    for (size_t i = 0; i < arrlenu(parts); i++) {
        if (!parts[i]) {
            is_foreign = false;
            continue;
        }
        if (!is_foreign && fnmatch(pattern, parts[i], FNM_NOESCAPE) == 0)
            return true;
        SCOPED(pointer_free) char *container = container_in(parts[i], i ? parts[i - 1] : NULL);
        if (container)
            is_foreign = !own_container || strcmp(container, own_container) != 0;
    }
    return false;
}

char *cgroup_names_unit(const char *text)
{
    SCOPED(pointer_free) char *copy = NULL;
    SCOPED(array_free) char **parts = split(text, &copy);
    for (size_t i = arrlenu(parts); i-- > 0;)
        if (parts[i] &&
            (text_ends_with(parts[i], ".service") || text_ends_with(parts[i], ".scope")))
            return memory_copy_text(parts[i]);
    return NULL;
}
