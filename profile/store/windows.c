#include "profile/store/windows.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/regular_file.h"
#include "profile/formats/pprof.h"
#include "profile/formats/source.h"

enum { MOST_BLOCKS = 20, MOST_WARNINGS = 5, MOST_NAMED_TARGETS = 8, MOST_IDS = 4096 };

struct reading {
    const char *directory;
    int32_t pid;
    const struct warner *warner;
    struct profile *profile;
    struct pprof_content content; /* of the latest window */
    struct interner targets, pids, tids;
    bool commands_differ;
    int64_t covered_until;
    size_t skipped;
};

static void reading_clear(struct reading *reading)
{
    arrfree(reading->content.samples);
    interner_clear(&reading->targets);
    interner_clear(&reading->pids);
    interner_clear(&reading->tids);
}

static bool overlap_mostly(const struct store_entry *first, const struct store_entry *later)
{
    int64_t overlap = MIN(first->time + first->span, later->time + later->span) - later->time;
    return overlap >= MIN(first->span, later->span) / 2;
}

/* Gives an array with each entry's block. Targets that run at the same time are not independent,
 * so their windows count as one step in time, though they may not start or end quite together. */
static uint32_t *assign_blocks(const struct store_entry *entries)
{
    uint32_t *blocks = NULL, steps = 0;
    const struct store_entry *longest = NULL; /* of this step */
    array_each(entry, entries) {
        if (entry->kind == ENTRY_WINDOW) {
            bool is_new = !longest || !overlap_mostly(longest, entry);
            steps += is_new;
            if (is_new || entry->span > longest->span)
                longest = entry;
        }
        arrput(blocks, steps);
    }
    array_each(block, blocks)
        if (*block && steps > MOST_BLOCKS)
            *block = 1 + (uint32_t)((uint64_t)(*block - 1) * MOST_BLOCKS / steps);
    return blocks;
}

static bool read_content(struct reading *reading, int fd, const char *path, struct error *error)
{
    SCOPED(source_clear) struct source source = {0};
    if (!source_open(&source, fd, path, error) || !source_read_all(&source, error))
        return false;
    if (!arrlenu(source.bytes))
        return error_set(error, "cannot read %s: it is empty", path);
    if (!pprof_read_content(source.bytes, arrlenu(source.bytes), reading->profile,
                            &reading->content, error))
        return error_wrap(error, "cannot read %s", path);
    return reading->content.period ||
           error_set(error, "cannot read %s: it has no sampling period", path);
}

static bool read_window(struct reading *reading, const struct store_entry *entry)
{
    SCOPED(pointer_free) char *relative = entry_path(entry);
    SCOPED(pointer_free) char *path = memory_format("%s/%s", reading->directory, relative);
    struct error error;
    errno = 0;
    SCOPED(fd_close) int fd = regular_file_open(AT_FDCWD, path);
    if (fd < 0 && errno == ENOENT)
        return false;
    if (fd < 0)
        error_format(&error, "cannot read %s: %s", path,
                     errno ? strerror(errno) : "it is not a regular file");
    else if (read_content(reading, fd, path, &error))
        return true;
    if (++reading->skipped <= MOST_WARNINGS)
        warner_say(reading->warner, "skipped a window: %s", error.message);
    return false;
}

static bool is_crowded(const struct interner *ids)
{
    return interner_count(ids) > MOST_IDS;
}

/* Else a server that starts a thread or a process for each request would fill memory. */
static bool drop_crowded_ids(void *context, struct profile_sample *sample)
{
    const struct reading *reading = context;
    if (is_crowded(&reading->pids))
        sample->labels.pid = 0;
    if (is_crowded(&reading->tids))
        sample->labels.tid = 0;
    return true;
}

static void note_id(struct reading *reading, struct interner *ids, int32_t id)
{
    if (is_crowded(ids))
        return;
    interner_add(ids, &id, sizeof id);
    if (is_crowded(ids))
        profile_rewrite_samples(reading->profile, drop_crowded_ids, reading);
}

/* Says whether the window belongs in the result. */
static bool add_samples(struct reading *reading, uint32_t block)
{
    bool belongs = !reading->pid;
    array_each(sample, reading->content.samples) {
        if (reading->pid && sample->labels.pid != reading->pid)
            continue;
        belongs = true;
        sample->labels.block = block;
        drop_crowded_ids(reading, sample);
        size_t known = arrlenu(reading->profile->samples);
        profile_add_sample(reading->profile, *sample);
        if (arrlenu(reading->profile->samples) > known) {
            note_id(reading, &reading->pids, sample->labels.pid);
            note_id(reading, &reading->tids, sample->labels.tid);
        }
    }
    return belongs;
}

static void add_heading(struct reading *reading, const struct store_entry *entry)
{
    struct profile *profile = reading->profile;
    const struct pprof_content *content = &reading->content;
    if (!profile->period) {
        profile->period = content->period;
        profile->command = content->command;
        profile->start_time = entry->time;
    }
    profile->period = MIN(profile->period, content->period);
    reading->commands_differ |= content->command != profile->command;
    interner_add(&reading->targets, entry->target, strlen(entry->target));
    int64_t end = MAX(entry->time + entry->span, reading->covered_until);
    profile->duration += end - MAX(entry->time, reading->covered_until);
    reading->covered_until = end;
}

/* With no one command line to show, the targets' names serve. */
static void settle_command(struct reading *reading)
{
    size_t count = interner_count(&reading->targets);
    if (!count || (count == 1 && reading->profile->command && !reading->commands_differ))
        return;
    SCOPED(pointer_free) char *names = memory_copy_text(reading->targets.entries[0].bytes);
    for (size_t i = 1; i < MIN(count, MOST_NAMED_TARGETS + 1); i++) {
        SCOPED(pointer_free) char *so_far = names;
        names =
            i < MOST_NAMED_TARGETS
                ? memory_format("%s, %s", so_far, (const char *)reading->targets.entries[i].bytes)
                : memory_format("%s and %zu more", so_far, count - i);
    }
    reading->profile->command = profile_add_string(reading->profile, names);
}

struct profile *windows_read_noting(const char *directory, const struct store_entry *entries,
                                    int32_t pid, struct store_entry **used,
                                    const struct warner *warner)
{
    SCOPED(reading_clear)
    struct reading reading = {
        .directory = directory, .pid = pid, .warner = warner, .profile = profile_create()};
    SCOPED(array_free) uint32_t *blocks = assign_blocks(entries);
    array_each(entry, entries) {
        if (entry->kind != ENTRY_WINDOW || !read_window(&reading, entry) ||
            !add_samples(&reading, blocks[entry - entries]))
            continue;
        add_heading(&reading, entry);
        arrput(*used, *entry);
    }
    if (reading.skipped > MOST_WARNINGS)
        warner_say(warner, "skipped %zu windows in all", reading.skipped);
    settle_command(&reading);
    return reading.profile;
}

struct profile *windows_read(const char *directory, const struct store_entry *entries, int32_t pid,
                             const struct warner *warner)
{
    SCOPED(array_free) struct store_entry *used = NULL;
    return windows_read_noting(directory, entries, pid, &used, warner);
}
