#include "store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/scope.h"

int folder_open(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int folder_open_day(int store, const char *target, int64_t time)
{
    SCOPED(fd_close) int parent = folder_open(store, entry_target_folder(target).text);
    return parent < 0 ? -1 : folder_open(parent, entry_day_folder(time).text);
}

static DIR *stream_of(int fd)
{
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        fd_close(&fd);
    return stream;
}

DIR *folder_open_stream(int parent, const char *name)
{
    return stream_of(folder_open(parent, name));
}

void folder_close_stream(DIR **stream)
{
    if (*stream)
        closedir(*stream);
}

static bool is_absent(int cause)
{
    return cause == ENOENT || cause == ENOTDIR || cause == ELOOP;
}

/* The next name of this DT_ type. At the end, errno tells whether reading failed. */
static const char *next_name(DIR *stream, int type)
{
    for (;;) {
        errno = 0;
        const struct dirent *item = readdir(stream);
        if (!item)
            return NULL;
        struct stat status;
        if (type == FOLDER_ANY_TYPE || item->d_type == type ||
            (item->d_type == DT_UNKNOWN &&
             fstatat(dirfd(stream), item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
             (int)IFTODT(status.st_mode) == type))
            return item->d_name;
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

bool folder_targets(int store, struct entry_name **targets)
{
    SCOPED(folder_close_stream) DIR *stream = folder_open_stream(store, ".");
    if (!stream)
        return is_absent(errno);
    struct entry_name target;
    for (const char *name; (name = next_name(stream, DT_DIR));)
        if (entry_parse_target_folder(name, &target))
            arrput(*targets, target);
    if (errno)
        return false;
    array_sort(*targets, compare_names);
    return true;
}

static int compare_latest_first(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

bool folder_days(int store, const char *target, int64_t **days)
{
    SCOPED(folder_close_stream)
    DIR *stream = folder_open_stream(store, entry_target_folder(target).text);
    if (!stream)
        return is_absent(errno);
    int64_t day;
    for (const char *name; (name = next_name(stream, DT_DIR));)
        if (entry_parse_day_folder(name, &day))
            arrput(*days, day);
    if (errno)
        return false;
    array_sort(*days, compare_latest_first);
    return true;
}

bool folder_visit_day(int store, const char *target, int64_t day, int type, folder_visitor *visit,
                      void *context)
{
    SCOPED(folder_close_stream) DIR *stream = stream_of(folder_open_day(store, target, day));
    if (!stream)
        return is_absent(errno);
    struct store_entry entry = {.target = target};
    for (const char *name; (name = next_name(stream, type));)
        if (entry_parse_file(name, day, &entry))
            visit(context, dirfd(stream), name, &entry);
    return errno == 0;
}

void folder_visit_all(int store, folder_visitor *visit,
                      void (*visit_folder)(void *context, int parent, const char *name),
                      void *context)
{
    SCOPED(array_free) struct entry_name *targets = NULL;
    folder_targets(store, &targets);
    array_each(target, targets) {
        struct entry_name name = entry_target_folder(target->text);
        SCOPED(fd_close) int folder = folder_open(store, name.text);
        SCOPED(array_free) int64_t *days = NULL;
        folder_days(store, target->text, &days);
        array_each(day, days) {
            folder_visit_day(store, target->text, *day, DT_REG, visit, context);
            visit_folder(context, folder, entry_day_folder(*day).text);
        }
        if (days)
            visit_folder(context, store, name.text);
    }
}

static void note_entry(void *found, int folder, const char *name, const struct store_entry *entry)
{
    (void)folder, (void)name, (void)entry;
    *(bool *)found = true;
}

bool folder_has_entries(int store, const char *target)
{
    SCOPED(array_free) int64_t *days = NULL;
    folder_days(store, target, &days);
    bool found = false;
    for (size_t i = 0; i < arrlenu(days) && !found; i++)
        folder_visit_day(store, target, days[i], DT_REG, note_entry, &found);
    return found;
}

int64_t folder_disk_use(int parent, const char *name)
{
    struct stat status;
    return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_blocks * S_BLKSIZE
                                                                    : 0;
}

int64_t folder_disk_use_above(int store, const struct store_entry *entry)
{
    SCOPED(fd_close) int target = folder_open(store, entry_target_folder(entry->target).text);
    int64_t bytes = folder_disk_use(store, ".");
    if (target >= 0)
        bytes += folder_disk_use(target, ".") +
                 folder_disk_use(target, entry_day_folder(entry->time).text);
    return bytes;
}

void folder_prune(int store, const struct store_entry *entry)
{
    struct entry_name name = entry_target_folder(entry->target);
    SCOPED(fd_close) int target = folder_open(store, name.text);
    if (target >= 0 && (unlinkat(target, entry_day_folder(entry->time).text, AT_REMOVEDIR) == 0 ||
                        errno == ENOENT))
        unlinkat(store, name.text, AT_REMOVEDIR);
}
