#include "target/live/selector.h"

#include <netinet/in.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/live/access.h"
#include "target/live/cgroup_names.h"
#include "target/live/cgroups.h"
#include "target/live/lookup.h"
#include "target/live/mounts.h"
#include "target/live/namespace.h"

#define USUAL_MOUNT "/sys/fs/cgroup"

static bool parse_port(struct selector *selector, const char *text, struct error *error)
{
    unsigned long port = lookup_is_pid(text) ? strtoul(text, NULL, 10) : 0;
    if (!port || port > UINT16_MAX)
        return error_set(error, "takes a number from 1 to 65535, not '%s'", text);
    selector->listeners.port = (unsigned)port;
    selector->text = memory_format("%lu", port);
    return true;
}

/* As with systemctl, a name with no type is a service's. */
static bool parse_unit(struct selector *selector, const char *text, struct error *error)
{
    if (strchr(text, '/'))
        return error_set(error, "takes a name such as nginx.service; for a path, use --cgroup");
    const char *dot = strrchr(text, '.');
    bool has_type = dot && text_list_has("service,scope,slice,socket,mount,swap", dot + 1);
    int length = (int)(has_type ? (size_t)(dot - text) : strlen(text));
    bool is_template = length && text[length - 1] == '@';
    selector->text = memory_format("%.*s%s%s", length, text, is_template ? "*" : "",
                                   has_type ? dot : ".service");
    SCOPED(pointer_free) char *own = cgroups_read(getpid());
    selector->own_container = cgroup_names_container(own, NULL);
    return true;
}

/* A bare name is not, since it may be as systemd-cgls shows it. */
static bool is_relative_folder(const char *text)
{
    size_t dots = strspn(text, ".");
    return (dots == 1 || dots == 2) && (!text[dots] || text[dots] == '/');
}

/* Takes a folder in a mount, or a path as /proc/PID/cgroup and systemd-cgls show it. */
static bool parse_cgroup(struct selector *selector, const char *text, struct error *error)
{
    SCOPED(pointer_free)
    char *folder = *text == '/' || is_relative_folder(text) ? realpath(text, NULL) : NULL;
    SCOPED(mounts_clear) struct mounts mounts = mounts_read(getpid());
    const char *path = folder ?: text, *root = "";
    const struct mount_entry *mount = *path == '/' ? mounts_find_path(&mounts, path) : NULL;
    if (mount && text_starts_with(mount->type, "cgroup")) {
        selector->controllers =
            memory_copy_text(strcmp(mount->type, "cgroup2") == 0 ? "" : mount->options);
        root = mount->root;
        path = text_path_within(mount->point, path);
    } else if (is_relative_folder(text)) {
        return error_set(error, "%s is not the folder of a cgroup; those are under " USUAL_MOUNT,
                         text);
    } else {
        path = text_path_within(USUAL_MOUNT, text) ?: text;
    }
    SCOPED(pointer_free) char *whole = memory_format("%s/%s", root, path);
    for (char *rest = whole, *part; (part = strsep(&rest, "/"));)
        if (*part)
            memory_append(&selector->text, "/%s", part);
    selector->text = selector->text ?: memory_copy_text("/");
    return true;
}

bool selector_parse(struct selector *selector, enum selector_kind kind, const char *text,
                    struct error *error)
{
    *selector = (struct selector){.kind = kind};
    /* Kubernetes shows an id as ENGINE://ID. */
    if (kind == SELECT_CONTAINER && strstr(text, "://"))
        text = strstr(text, "://") + strlen("://");
    if (kind != SELECT_SYSTEM && !*text)
        return error_set(error, "is empty");
    if (kind == SELECT_PORT)
        return parse_port(selector, text, error);
    if (kind == SELECT_UNIT)
        return parse_unit(selector, text, error);
    if (kind == SELECT_CGROUP)
        return parse_cgroup(selector, text, error);
    selector->text = memory_copy_text(text ?: "");
    return true;
}

static char *copy_or_null(const char *text)
{
    return text ? memory_copy_text(text) : NULL;
}

struct selector selector_copy(const struct selector *selector)
{
    return (struct selector){selector->kind,
                             copy_or_null(selector->text),
                             copy_or_null(selector->controllers),
                             copy_or_null(selector->own_container),
                             {.port = selector->listeners.port}};
}

void selector_clear(struct selector *selector)
{
    free(selector->text);
    free(selector->controllers);
    free(selector->own_container);
    listeners_clear(&selector->listeners);
}

void selectors_free(struct selector **selectors)
{
    array_each(selector, *selectors)
        selector_clear(selector);
    arrfree(*selectors);
}

bool selectors_have_system(const struct selector *selectors)
{
    array_each(selector, selectors)
        if (selector->kind == SELECT_SYSTEM)
            return true;
    return false;
}

static int shown_length(const struct selector *selector)
{
    return selector->kind == SELECT_CONTAINER ? cgroup_names_shown_length(selector->text)
                                              : (int)strlen(selector->text);
}

static const char *kind_word(enum selector_kind kind)
{
    static const char *const words[] = {
        [SELECT_NOTHING] = "",  [SELECT_NAME] = "name",     [SELECT_CONTAINER] = "container",
        [SELECT_PORT] = "port", [SELECT_CGROUP] = "cgroup", [SELECT_SYSTEM] = "system",
        [SELECT_UNIT] = "unit",
    };
    return words[kind];
}

char *selector_name(const struct selector *selector)
{
    if (selector->kind == SELECT_SYSTEM)
        return memory_copy_text(kind_word(selector->kind));
    if (selector->kind == SELECT_NAME || selector->kind == SELECT_UNIT)
        return memory_copy_text(selector->text);
    char *name = memory_format("%s-%.*s", kind_word(selector->kind), shown_length(selector),
                               selector->text + (*selector->text == '/' && selector->text[1]));
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '-';
    return name;
}

char *selector_describe(const struct selector *selector)
{
    if (selector->kind == SELECT_SYSTEM)
        return memory_copy_text("the whole machine");
    return memory_format("%s %.*s", kind_word(selector->kind), shown_length(selector),
                         selector->text);
}

void candidate_clear(struct candidate *candidate)
{
    free(candidate->cgroups);
}

static const char *cgroups_of(struct candidate *candidate)
{
    return candidate->cgroups = candidate->cgroups ?: cgroups_read(candidate->pid);
}

static char *container_of(const struct selector *selector, struct candidate *candidate)
{
    return cgroup_names_container(cgroups_of(candidate), selector->text);
}

bool selector_matches(struct selector *selector, struct candidate *candidate)
{
    SCOPED(pointer_free) char *container = NULL;
    switch (selector->kind) {
    case SELECT_NAME:
        return lookup_is_called(candidate->pid, selector->text);
    case SELECT_PORT:
        return listeners_include(&selector->listeners, candidate->pid, candidate->is_young);
    case SELECT_CONTAINER:
        container = container_of(selector, candidate);
        return container != NULL;
    case SELECT_UNIT:
        return cgroup_names_have_unit(cgroups_of(candidate), selector->text,
                                      selector->own_container);
    case SELECT_CGROUP:
        return cgroup_names_are_within(cgroups_of(candidate), selector->text,
                                       selector->controllers);
    default:
        return selector->kind == SELECT_SYSTEM;
    }
}

bool selector_check_unique(const struct selector *selector, const pid_t *pids, struct error *error)
{
    SCOPED(pointer_free) char *first = NULL;
    for (size_t i = 0; selector->kind == SELECT_CONTAINER && i < arrlenu(pids); i++) {
        SCOPED(candidate_clear) struct candidate candidate = {.pid = pids[i]};
        SCOPED(pointer_free) char *container = container_of(selector, &candidate);
        if (first && container && strcmp(first, container) != 0)
            return error_set(error,
                             "the ids of several containers start with %s; give more of one:\n"
                             "  %s\n  %s",
                             selector->text, first, container);
        first = first ?: TAKE(container);
    }
    return true;
}

bool selector_explain_absence(const struct selector *selector, struct error *error)
{
    const char *text = selector->text;
    if (selector->kind == SELECT_PORT && listeners_exist(&selector->listeners))
        error_format(error,
                     "something listens on port %s, but no process that we may inspect; run "
                     "stacktap as root",
                     text);
    else if (selector->kind == SELECT_PORT)
        error_format(error, "no process listens on port %s; 'ss -ltunp' lists those that do", text);
    else if (selector->kind == SELECT_UNIT)
        error_format(error, "no process is in the unit %s; see 'systemctl status %s'", text, text);
    else if (selector->kind == SELECT_CGROUP)
        error_format(error,
                     "no process is in the cgroup %s; 'ps -eo cgroup,comm' lists those that are "
                     "in use",
                     text);
    else if (selector->kind == SELECT_CONTAINER)
        error_format(error,
                     "no process is in a container %s; give the start of its id, as 'docker ps' "
                     "or 'crictl ps' shows it, and not its name",
                     text);
    else
        error_format(error, "there is no process but stacktap");
    if (!namespace_is_initial_pid())
        error_format(error, "%s. Only the processes of this PID namespace can be seen",
                     error->message);
    access_mention_hidden(error);
    return false;
}
