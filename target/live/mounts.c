#include "target/live/mounts.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/live/descriptor.h"
#include "target/live/proc.h"
#include "target/live/proxied_file.h"

static enum mount_server server_of(const char *type)
{
    static const struct {
        const char *type;
        enum mount_server server;
    } types[] = {
        {"fuse", MOUNT_FUSE},    {"fuseblk", MOUNT_FUSE}, {"virtiofs", MOUNT_FUSE},
        {"nfs", MOUNT_NETWORK},  {"nfs4", MOUNT_NETWORK}, {"cifs", MOUNT_NETWORK},
        {"smb3", MOUNT_NETWORK}, {"ceph", MOUNT_NETWORK}, {"9p", MOUNT_NETWORK},
    };
    size_t length = strcspn(type, "."); /* a subtype follows the dot */
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strlen(types[i].type) == length && memcmp(types[i].type, type, length) == 0)
            return types[i].server;
    return MOUNT_LOCAL;
}

/* The kernel writes a space as \040, and so on. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; to++) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(is_escape ? (from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7) : *from);
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
    return text;
}

/* A line is "ID PARENT MAJOR:MINOR ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS". */
static bool parse_line(char *line, struct mount_entry *entry)
{
    enum { ID, DEVICE = 2, ROOT, POINT, FIELDS };
    char *type = strstr(line, " - "), *fields[FIELDS], *minor;
    for (int i = 0; i < FIELDS; i++)
        fields[i] = strsep(&line, " ");
    if (!type || !line || type < line)
        return false;
    type += strlen(" - ");
    unsigned major = (unsigned)strtoul(fields[DEVICE], &minor, 10);
    entry->device = makedev(major, (unsigned)strtoul(minor + (*minor == ':'), NULL, 10));
    entry->id = (int)strtol(fields[ID], NULL, 10);
    entry->root = unescape(fields[ROOT]);
    entry->point = unescape(fields[POINT]);
    entry->type = unescape(strsep(&type, " "));
    strsep(&type, " ");
    entry->options = type ? type : "";
    entry->server = server_of(entry->type);
    return true;
}

struct mounts mounts_parse(char *text)
{
    struct mounts mounts = {.text = text};
    for (struct mount_entry entry; text;)
        if (parse_line(strsep(&text, "\n"), &entry))
            arrput(mounts.all, entry);
    return mounts;
}

struct mounts mounts_read(pid_t tid)
{
    return mounts_parse(proxied_file_read(proc_path("/proc/%d/mountinfo", tid)));
}

void mounts_clear(struct mounts *mounts)
{
    arrfree(mounts->all);
    free(TAKE(mounts->text));
}

const struct mount_entry *mounts_find_device(const struct mounts *mounts, uint64_t device)
{
    array_each(entry, mounts->all)
        if (entry->device == device)
            return entry;
    return NULL;
}

const struct mount_entry *mounts_find_descriptor(const struct mounts *mounts, pid_t tid, int fd)
{
    int id = descriptor_mount_id(tid, fd);
    array_each(entry, mounts->all)
        if (entry->id == id)
            return entry;
    return NULL;
}

/* Without ".", ".." or repeated slashes. The root is "". */
static char *normalize(const char *path)
{
    char *normal = memory_allocate(strlen(path) + 2, 1), *end = normal;
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length == 2 && memcmp(path, "..", 2) == 0) {
            end = memrchr(normal, '/', (size_t)(end - normal)) ?: normal;
        } else if (length != 1 || *path != '.') {
            *end = '/';
            end = mempcpy(end + 1, path, length);
        }
    }
    *end = '\0';
    return normal;
}

const struct mount_entry *mounts_find_path(const struct mounts *mounts, const char *path)
{
    SCOPED(pointer_free) char *normal = normalize(path);
    const struct mount_entry *found = NULL;
    /* Of two at one point, the later covers the earlier. */
    array_each(entry, mounts->all)
        if (text_path_within(entry->point, normal) &&
            (!found || strlen(entry->point) >= strlen(found->point)))
            found = entry;
    return found;
}

const struct mount_entry *mounts_find_path_at(const struct mounts *mounts, pid_t tid, int directory,
                                              const char *path)
{
    if (*path == '/')
        return mounts_find_path(mounts, path);
    /* These links are from our root, which differs from that of a chrooted thread. */
    SCOPED(pointer_free)
    char *root = proc_read_link(AT_FDCWD, proc_path("/proc/%d/root", tid).text);
    SCOPED(pointer_free)
    char *start = directory == AT_FDCWD
                      ? proc_read_link(AT_FDCWD, proc_path("/proc/%d/cwd", tid).text)
                      : descriptor_link(tid, directory);
    const char *within = root && start ? text_path_within(root, start) : NULL;
    if (!within)
        return NULL;
    SCOPED(pointer_free) char *whole = memory_format("%s/%s", within, path);
    return mounts_find_path(mounts, whole);
}
