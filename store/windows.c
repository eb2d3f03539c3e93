#include "store/windows.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/regular_file.h"
#include "profile/formats/pprof.h"
#include "store/gunzip.h"

enum { MOST_BLOCKS = 20, MOST_WARNINGS = 5, MOST_NAMED_TARGETS = 8 };

/* Past these limits, thread and process ids are dropped. Otherwise thread pools and short-lived
 * processes would make nearly every sample distinct, and memory would grow with the range. */
enum { MOST_SAMPLES_WITH_TIDS = 20000, MOST_PIDS = 4096 };

/* At the end of a target's last window. */
struct target_resources {
    struct resource_reading reading;
    int64_t lasts_until; /* in the profile's time; a target with no window by then has ended */
};

struct reading {
    const char *directory;
    int32_t pid;
    const struct warner *warner;
    struct profile *profile;
    struct gunzip gunzip;
    struct pprof_content content; /* of the latest window */
    /* By stack: a sample that is not yet in the profile, or one of no weight. Most of a stack's
     * samples have the same labels, and adding them up here saves a lookup in a large hash table
     * (`make bench ONLY=day`). */
    struct profile_sample *pending; /* array */
    size_t pending_count;
    bool drops_tids, drops_pids;
    struct interner targets, pids;
    struct target_resources *latest_resources; /* array, by target */
    double most_throttled;                     /* in any one window */
    bool commands_differ, lacks_resources;
    int64_t covered_until;
    size_t skipped, without_queued;
};

static void reading_clear(struct reading *reading)
{
    gunzip_clear(&reading->gunzip);
    arrfree(reading->content.samples);
    arrfree(reading->content.resources);
    arrfree(reading->latest_resources);
    interner_clear(&reading->targets);
    interner_clear(&reading->pids);
    arrfree(reading->pending);
}

static bool overlap_mostly(const struct store_entry *first, const struct store_entry *later)
{
    int64_t overlap = MIN(first->time + first->span, later->time + later->span) - later->time;
    return overlap >= MIN(first->span, later->span) / 2;
}

/* Gives an array with each entry's block. Targets that run at the same time are not independent,
 * so their windows count as one step in time, though they may not start or end quite together. */
static uint32_t *assign_blocks(const struct store_entry *entries, uint32_t most)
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
        if (*block && steps > most)
            *block = 1 + (uint32_t)((uint64_t)(*block - 1) * most / steps);
    return blocks;
}

static bool read_content(struct reading *reading, int fd, struct error *error)
{
    struct gunzip *gunzip = &reading->gunzip;
    return gunzip_read(gunzip, fd, error) &&
           pprof_read_content(gunzip->bytes, arrlenu(gunzip->bytes), reading->profile,
                              &reading->content, error) &&
           (reading->content.period || error_set(error, "it has no sampling period"));
}

static bool read_window(struct reading *reading, const struct store_entry *entry)
{
    SCOPED(pointer_free) char *relative = entry_path(entry);
    SCOPED(pointer_free) char *path = memory_format("%s/%s", reading->directory, relative);
    struct error error;
    errno = 0;
    SCOPED(fd_close) int fd = regular_file_open_unfollowed(AT_FDCWD, path);
    if (fd < 0 && errno == ENOENT)
        return false;
    if (fd < 0)
        error_format(&error, "%s", errno ? strerror(errno) : "it is not a regular file");
    else if (read_content(reading, fd, &error))
        return true;
    if (++reading->skipped <= MOST_WARNINGS)
        warner_say(reading->warner, "skipped the window %s: %s", path, error.message);
    return false;
}

static bool drop_ids(void *context, struct profile_sample *sample)
{
    const struct reading *reading = context;
    if (reading->drops_pids)
        sample->labels.pid = 0;
    if (reading->drops_tids)
        sample->labels.tid = 0;
    return true;
}

static void limit_ids(struct reading *reading)
{
    size_t samples = arrlenu(reading->profile->samples) + reading->pending_count;
    bool drops_pids = interner_count(&reading->pids) > MOST_PIDS;
    bool drops_tids = reading->drops_tids || drops_pids || samples > MOST_SAMPLES_WITH_TIDS;
    if (drops_pids == reading->drops_pids && drops_tids == reading->drops_tids)
        return;
    reading->drops_pids = drops_pids;
    reading->drops_tids = drops_tids;
    profile_rewrite_samples(reading->profile, drop_ids, reading);
}

static void flush_sample(struct reading *reading, struct profile_sample *pending)
{
    if (pending->weight > 0) {
        drop_ids(reading, pending);
        profile_add_sample(reading->profile, *pending);
    }
}

static void add_sample(struct reading *reading, const struct profile_sample *sample)
{
    struct profile_sample *pending = &reading->pending[sample->stack];
    reading->pending_count += pending->weight == 0;
    int64_t count;
    if (memcmp(&pending->labels, &sample->labels, sizeof sample->labels) == 0 &&
        !__builtin_add_overflow(pending->count, sample->count, &count)) {
        pending->count = count;
        pending->weight += sample->weight;
    } else {
        flush_sample(reading, pending);
        *pending = *sample;
    }
}

/* Says whether the window belongs in the result. */
static bool add_samples(struct reading *reading, uint32_t block)
{
    while (arrlenu(reading->pending) < interner_count(&reading->profile->stacks))
        arrput(reading->pending, (struct profile_sample){0});
    bool has_samples = false, shares_window = false;
    int32_t latest_pid = 0;
    array_each(sample, reading->content.samples) {
        if (reading->pid && sample->labels.pid != reading->pid) {
            shares_window = true;
            continue;
        }
        if (sample->labels.pid != latest_pid && !reading->drops_pids)
            interner_add(&reading->pids, &sample->labels.pid, sizeof latest_pid);
        latest_pid = sample->labels.pid;
        sample->labels.block = block;
        drop_ids(reading, sample);
        add_sample(reading, sample);
        has_samples = true;
    }
    limit_ids(reading);
    reading->lacks_resources |= has_samples && shares_window;
    return has_samples || !reading->pid;
}

/* Totals add up. A level is the sum of each target's latest, or before its first window, of the one
 * that it began with. Limits do not add up, so the most throttled window's is kept. */
static void add_resources(struct reading *reading, uint32_t target, int64_t span)
{
    const struct resource_reading *window = reading->content.resources;
    struct resource_reading **all = &reading->profile->resources;
    reading->lacks_resources |= !window;
    if (reading->lacks_resources)
        return;
    if (!*all)
        arrput(*all, (struct resource_reading){0});
    if (target >= arrlenu(reading->latest_resources)) {
        arrput(reading->latest_resources, ((struct target_resources){window[0], 0}));
        array_each(earlier, *all)
            for (size_t i = RESOURCE_FIRST_LEVEL; i < RESOURCE_COUNT; i++)
                earlier->values[i] += i == RESOURCE_CPU_LIMIT ? 0 : window[0].values[i];
    }
    struct resource_reading sum = arrlast(*all),
                            *latest = &reading->latest_resources[target].reading;
    sum.time = reading->profile->duration;
    *latest = arrlast(window);
    reading->latest_resources[target].lasts_until = sum.time + 2 * span;
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        sum.values[i] = i < RESOURCE_FIRST_LEVEL ? sum.values[i] + latest->values[i] : 0;
    array_each(other, reading->latest_resources)
        for (size_t i = RESOURCE_FIRST_LEVEL; other->lasts_until > sum.time && i < RESOURCE_COUNT;
             i++)
            sum.values[i] += other->reading.values[i];
    bool is_most_throttled = latest->values[RESOURCE_THROTTLED] > reading->most_throttled;
    if (is_most_throttled)
        reading->most_throttled = latest->values[RESOURCE_THROTTLED];
    sum.values[RESOURCE_CPU_LIMIT] =
        (is_most_throttled ? latest : &arrlast(*all))->values[RESOURCE_CPU_LIMIT];
    resources_add(all, sum);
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
    profile->has_queued |= content->has_queued;
    reading->without_queued += !content->has_queued;
    int64_t end = MAX(entry->time + entry->span, reading->covered_until);
    profile->duration += end - MAX(entry->time, reading->covered_until);
    reading->covered_until = end;
    add_resources(reading, interner_add(&reading->targets, entry->target, strlen(entry->target)),
                  entry->span);
}

/* If the windows have different command lines, use the targets' names as the title. */
static void choose_command(struct reading *reading)
{
    size_t count = arrlenu(reading->targets.entries);
    if (!count || (count == 1 && reading->profile->command && !reading->commands_differ))
        return;
    SCOPED(pointer_free) char *names = memory_copy_text(reading->targets.entries[0].bytes);
    for (size_t i = 1; i < MIN(count, MOST_NAMED_TARGETS); i++)
        memory_append(&names, ", %s", (const char *)reading->targets.entries[i].bytes);
    if (count > MOST_NAMED_TARGETS)
        memory_append(&names, " and %zu more", count - MOST_NAMED_TARGETS);
    reading->profile->command = profile_add_string(reading->profile, names);
}

struct profile *windows_read(const char *directory, const struct store_entry *entries, int32_t pid,
                             bool has_one_block, struct windows_used *used,
                             const struct warner *warner)
{
    SCOPED(reading_clear)
    struct reading reading = {
        .directory = directory, .pid = pid, .warner = warner, .profile = profile_create()};
    SCOPED(array_free) uint32_t *blocks = assign_blocks(entries, has_one_block ? 1 : MOST_BLOCKS);
    array_each(entry, entries) {
        if (entry->kind != ENTRY_WINDOW || !read_window(&reading, entry) ||
            !add_samples(&reading, blocks[entry - entries]))
            continue;
        add_heading(&reading, entry);
        if (used)
            arrput(used->entries, *entry);
    }
    if (used)
        used->damaged += reading.skipped;
    array_each(sample, reading.pending)
        flush_sample(&reading, sample);
    if (reading.skipped > MOST_WARNINGS)
        warner_say(warner, "skipped %zu windows in all", reading.skipped);
    if (reading.profile->has_queued && reading.without_queued)
        warner_say(
            warner, "queued time counts as running in the %zu window%s of format 1%s in this range",
            reading.without_queued, reading.without_queued == 1 ? "" : "s",
            reading.profile->kernel_lacked_queued ? ", or from a kernel without schedstat," : "");
    choose_command(&reading);
    if (reading.lacks_resources)
        arrfree(reading.profile->resources);
    return reading.profile;
}

void windows_used_clear(struct windows_used *used)
{
    arrfree(used->entries);
}
