#include "store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "profile/formats/pprof.h"
#include "store/folder.h"
#include "store/retention.h"
#include "store/store_lock.h"

struct writer {
    char *directory;
    struct writer_options options;
    const struct warner *warner;
    struct store_lock lock;
    struct retention *retention; /* NULL while the store is not locked */
};

/* One of an entry's files, on its way into the store. */
struct part {
    const char *temp;
    const char *bytes;
    size_t size;
    bool is_json;
};

static void release_store(struct writer *writer)
{
    if (writer->retention)
        retention_destroy(TAKE(writer->retention));
    store_lock_release(&writer->lock);
}

static bool take_store(struct writer *writer, struct error *error)
{
    const struct writer_options *options = &writer->options;
    if (!store_lock_acquire(&writer->lock, writer->directory, options->is_shared, options->group,
                            error)) {
        release_store(writer);
        return false;
    }
    writer->retention =
        retention_create(writer->lock.store, options->keep, options->max_size, writer->warner);
    return true;
}

struct writer *writer_create(const char *directory, const struct writer_options *options,
                             const struct warner *warner, struct error *error)
{
    OWNED(writer) *writer = NEW(struct writer);
    writer->directory = memory_copy_text(directory);
    writer->options = *options;
    writer->warner = warner;
    if (!take_store(writer, error))
        return NULL;
    writer_trim(writer);
    return TAKE(writer);
}

void writer_destroy(struct writer *writer)
{
    release_store(writer);
    free(writer->directory);
    free(writer);
}

static bool keep_store(struct writer *writer, struct error *error)
{
    if (store_lock_is_held(&writer->lock))
        return true;
    release_store(writer);
    if (!take_store(writer, error))
        return false;
    warner_say(writer->warner, "the store %s or its lock was deleted, and has been made again",
               writer->directory);
    return true;
}

static struct entry_name name_of(struct store_entry entry, const struct part *part)
{
    entry.is_json = part->is_json;
    return entry_file(&entry);
}

/* Fails with EEXIST if a name is taken. The lock rules out a race, and not every file system has
 * RENAME_NOREPLACE. */
static bool publish(const struct store_lock *lock, const struct store_entry *entry,
                    const struct part *parts, size_t count)
{
    SCOPED(fd_close)
    int target = store_lock_open_folder(lock, lock->store, entry_target_folder(entry->target).text);
    SCOPED(fd_close)
    int day =
        target < 0 ? -1 : store_lock_open_folder(lock, target, entry_day_folder(entry->time).text);
    if (day < 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (fstatat(day, name_of(*entry, &parts[i]).text, &status, AT_SYMLINK_NOFOLLOW) == 0) {
            errno = EEXIST;
            return false;
        }
    }
    size_t moved = 0;
    while (moved < count &&
           renameat(lock->store, parts[moved].temp, day, name_of(*entry, &parts[moved]).text) == 0)
        moved++;
    if (moved == count && fsync(day) == 0)
        return true;
    int cause = errno;
    for (size_t i = 0; i < moved; i++)
        unlinkat(day, name_of(*entry, &parts[i]).text, 0);
    errno = cause;
    return false;
}

static void count_in(struct writer *writer, struct store_entry entry, const struct part *parts,
                     size_t count, int64_t folder_bytes)
{
    SCOPED(fd_close) int day = folder_open_day(writer->lock.store, entry.target, entry.time);
    for (size_t i = 0; i < count; i++) {
        entry.is_json = parts[i].is_json;
        retention_add(writer->retention, &entry, folder_disk_use(day, entry_file(&entry).text),
                      i == 0 ? folder_bytes : 0);
    }
}

static const char *remedy_for(int cause)
{
    if (cause == ENOSPC || cause == EDQUOT)
        return "; free some space, or lower --max-size";
    if (cause == EPERM || cause == EACCES || cause == ENOTDIR || cause == ELOOP)
        return "; if a link, a file or another user's folder is on that path, move it away";
    return "";
}

/* Moves the entry's time on to the first millisecond at which its name is free. */
static bool save(struct writer *writer, struct store_entry *entry, const struct part *parts,
                 size_t count, struct error *error)
{
    if (!keep_store(writer, error))
        return false;
    const struct store_lock *lock = &writer->lock;
    int64_t before = folder_disk_use_above(lock->store, entry);
    bool is_saved = true;
    for (size_t i = 0; i < count && is_saved; i++)
        is_saved = store_lock_write_temp(lock, parts[i].temp, parts[i].bytes, parts[i].size);
    if (is_saved)
        while (!(is_saved = publish(lock, entry, parts, count)) && errno == EEXIST)
            entry->time += MILLISECOND;
    if (is_saved) {
        count_in(writer, *entry, parts, count, folder_disk_use_above(lock->store, entry) - before);
        return true;
    }

    int cause = errno;
    store_lock_remove_temps(lock);
    folder_prune(lock->store, entry);
    return error_set(error, "cannot write to %s/%s/%s: %s%s", writer->directory,
                     entry_target_folder(entry->target).text, entry_day_folder(entry->time).text,
                     strerror(cause), remedy_for(cause));
}

static struct store_entry describe_window(const char *target, const struct profile *profile)
{
    double times[STATE_COUNT] = {0};
    array_each(sample, profile->samples)
        times[sample->labels.state] += sample->weight;
    return (struct store_entry){.target = target,
                                .kind = ENTRY_WINDOW,
                                .time = profile->start_time,
                                .span = profile->duration,
                                .cpu = (int64_t)(times[STATE_RUNNING] + times[STATE_UNKNOWN]),
                                .wait = (int64_t)times[STATE_WAITING],
                                .queued = (int64_t)times[STATE_QUEUED],
                                .has_queued = profile->has_queued};
}

bool writer_add_window(struct writer *writer, const char *target, const struct profile *profile,
                       struct error *error)
{
    SCOPED(pointer_free) char *bytes = NULL;
    size_t size = 0;
    FILE *stream = memory_open_stream(&bytes, &size);
    pprof_write(stream, profile, NULL);
    memory_close_stream(stream);
    struct store_entry entry = describe_window(target, profile);
    return save(writer, &entry, &(struct part){STORE_TEMP_FILE, bytes, size, false}, 1, error);
}

char *writer_add_incident(struct writer *writer, const char *target, enum entry_kind kind,
                          const char *text, const char *json, struct error *error)
{
    struct store_entry entry = {.target = target, .kind = kind, .time = clock_read(CLOCK_REALTIME)};
    /* The text comes last, so that whoever sees it can count on both. */
    const struct part parts[] = {
        {STORE_TEMP_FILE, json, strlen(json), true},
        {STORE_SECOND_TEMP_FILE, text, strlen(text), false},
    };
    if (!save(writer, &entry, parts, COUNT_OF(parts), error))
        return NULL;
    SCOPED(pointer_free) char *path = entry_path(&entry);
    return memory_format("%s/%s", writer->directory, path);
}

bool writer_add_restart(struct writer *writer, const char *target, struct error *error)
{
    struct store_entry entry = {
        .target = target, .kind = ENTRY_RESTART, .time = clock_read(CLOCK_REALTIME)};
    return save(writer, &entry, &(struct part){STORE_TEMP_FILE, "", 0, false}, 1, error);
}

void writer_trim(struct writer *writer)
{
    if (store_lock_is_held(&writer->lock))
        retention_trim(writer->retention, (struct clocks){clock_read(CLOCK_REALTIME), clock_now()});
}
