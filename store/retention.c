#include "store/retention.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/interner.h"
#include "base/size.h"
#include "store/folder.h"
#include "store/format_marker.h"

/* A queue holds about one file in eight, so scans cost eight stat() calls per deleted file. */
#define QUEUE_SHARE 8
#define SHORTEST_QUEUE 1024

/* Windows are deleted before incidents, unless incidents take over a quarter of --max-size. */
#define INCIDENT_SHARE 4

/* Files that others add or delete are noticed after this at the latest. */
#define SCAN_INTERVAL (6 * HOUR)

struct candidate {
    int64_t ended; /* what its age counts from */
    struct store_entry entry;
};

/* The windows, or the incidents. */
struct file_set {
    int64_t bytes, count;
    struct candidate *queue; /* array: the oldest files, the very oldest last once sorted */
    bool is_sorted;
    bool is_partial; /* the queue lacks the files from `first_unqueued` on */
    struct candidate first_unqueued;
};

struct retention {
    int store;
    int64_t max_size;
    const struct warner *warner;
    struct age_cutoff cutoff;

    struct file_set windows, incidents;
    int64_t other_bytes; /* folders and the marker */
    struct interner targets;
    struct store_entry newest; /* the window written last, whatever its date; no target if none */

    /* The modification times nearest to the cutoff, on each side; 0 and now if there are none. */
    int64_t written_before, written_after;

    bool is_current; /* the above can be trusted */
    int64_t next_scan;
    bool has_warned_of_failure, has_warned_of_size;
};

struct retention *retention_create(int store, int64_t keep, int64_t max_size,
                                   const struct warner *warner)
{
    struct retention *retention = NEW(struct retention);
    retention->store = store;
    retention->max_size = max_size;
    retention->warner = warner;
    retention->cutoff.keep = keep;
    return retention;
}

static void file_set_clear(struct file_set *file_set)
{
    arrfree(file_set->queue);
    *file_set = (struct file_set){0};
}

void retention_destroy(struct retention *retention)
{
    file_set_clear(&retention->windows);
    file_set_clear(&retention->incidents);
    interner_clear(&retention->targets);
    age_cutoff_clear(&retention->cutoff);
    free(retention);
}

static int compare_youngest_first(const void *left_candidate, const void *right_candidate)
{
    const struct candidate *left = left_candidate, *right = right_candidate;
    return COMPARE(right->ended, left->ended) ?: entry_compare(&right->entry, &left->entry);
}

static void file_set_sort(struct file_set *file_set)
{
    if (!file_set->is_sorted)
        array_sort(file_set->queue, compare_youngest_first);
    file_set->is_sorted = true;
}

static void file_set_add(struct file_set *file_set, struct candidate candidate, int64_t bytes)
{
    file_set->bytes += bytes;
    file_set->count++;
    if (file_set->is_partial && compare_youngest_first(&candidate, &file_set->first_unqueued) <= 0)
        return;
    arrput(file_set->queue, candidate);
    file_set->is_sorted = false;

    size_t length = SHORTEST_QUEUE + file_set->count / QUEUE_SHARE;
    if (arrlenu(file_set->queue) < length + length / 2)
        return;
    file_set_sort(file_set);
    size_t excess = arrlenu(file_set->queue) - length;
    file_set->first_unqueued = file_set->queue[excess - 1];
    file_set->is_partial = true;
    arrdeln(file_set->queue, 0, excess);
}

/* NULL if the queue is empty. */
static const struct candidate *file_set_oldest(struct file_set *file_set)
{
    file_set_sort(file_set);
    return arrlenu(file_set->queue) > 0 ? &arrlast(file_set->queue) : NULL;
}

static struct file_set *file_set_of(struct retention *retention, const struct store_entry *entry)
{
    return entry->kind == ENTRY_WINDOW ? &retention->windows : &retention->incidents;
}

/* A copy of the entry, with its target's name interned so that it outlives the caller's. */
static struct store_entry kept(struct retention *retention, struct store_entry entry)
{
    entry.target = interner_keep(&retention->targets, entry.target);
    return entry;
}

void retention_add(struct retention *retention, const struct store_entry *entry, int64_t file_bytes,
                   int64_t folder_bytes)
{
    /* Record it as a scan would find it: with a long name cut, and the time rounded. */
    struct entry_name target;
    entry_parse_target_folder(entry_target_folder(entry->target).text, &target);
    struct store_entry added = *entry;
    added.target = target.text;
    added.time -= added.time % MILLISECOND;
    added = kept(retention, added);
    if (added.kind == ENTRY_WINDOW)
        retention->newest = added;
    retention->other_bytes += folder_bytes;
    file_set_add(file_set_of(retention, &added), (struct candidate){added.time + added.span, added},
                 file_bytes);
}

static void note_write(struct retention *retention, int64_t written)
{
    bool is_before = written < age_cutoff_time(&retention->cutoff);
    if (is_before)
        retention->written_before = MAX(retention->written_before, written);
    else
        retention->written_after = MIN(retention->written_after, written);
}

/* A file whose name is dated in the future ages from when we first saw it. That time is saved as
 * its modification time, so that it survives restarts. */
static void scan_entry(void *context, int folder, const char *name, const struct store_entry *entry)
{
    struct retention *retention = context;
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    int64_t now = retention->cutoff.last.wall, ended = entry->time + entry->span, written;
    if (__builtin_mul_overflow(status.st_mtim.tv_sec, SECOND, &written) ||
        __builtin_add_overflow(written, status.st_mtim.tv_nsec, &written))
        written = INT64_MAX;
    if (ended > now + SECOND) {
        if (written > now) {
            written = now;
            const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, duration_to_timespec(now)};
            utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW);
        }
        ended = written;
    }
    note_write(retention, written);
    file_set_add(file_set_of(retention, entry), (struct candidate){ended, kept(retention, *entry)},
                 status.st_blocks * S_BLKSIZE);
}

static void scan_other(void *context, int parent, const char *name)
{
    struct retention *retention = context;
    retention->other_bytes += folder_disk_use(parent, name);
}

static void scan(struct retention *retention)
{
    file_set_clear(&retention->windows);
    file_set_clear(&retention->incidents);
    retention->other_bytes = 0;
    retention->written_before = 0;
    retention->written_after = retention->cutoff.last.wall;
    scan_other(retention, retention->store, ".");
    scan_other(retention, retention->store, MARKER_NAME);
    folder_visit_all(retention->store, scan_entry, scan_other, retention);
    retention->is_current = true;
    retention->next_scan = retention->cutoff.last.steady + SCAN_INTERVAL;
}

static int64_t total_bytes(const struct retention *retention)
{
    return retention->windows.bytes + retention->incidents.bytes + retention->other_bytes;
}

/* Gives 0 or an errno. */
static int delete_file(struct retention *retention, const struct store_entry *entry)
{
    struct entry_name file = entry_file(entry);
    SCOPED(fd_close) int day = folder_open_day(retention->store, entry->target, entry->time);
    int64_t bytes = day < 0 ? 0 : folder_disk_use(day, file.text);
    if (day < 0 || unlinkat(day, file.text, 0) != 0)
        return errno;
    struct file_set *file_set = file_set_of(retention, entry);
    file_set->bytes -= bytes;
    file_set->count--;
    return 0;
}

static bool is_newest(const struct retention *retention, const struct store_entry *entry)
{
    if (entry->kind != ENTRY_WINDOW)
        return false;
    return retention->newest.target ? entry_compare(entry, &retention->newest) == 0
                                    : retention->windows.count == 1;
}

/* False if the file stays. */
static bool delete_entry(struct retention *retention, const struct store_entry *entry)
{
    int64_t before = folder_disk_use_above(retention->store, entry);
    int cause = delete_file(retention, entry);
    folder_prune(retention->store, entry);
    retention->other_bytes += folder_disk_use_above(retention->store, entry) - before;
    if (cause == ENOENT) {
        retention->is_current = false;
    } else if (cause && !retention->has_warned_of_failure) {
        SCOPED(pointer_free) char *path = entry_path(entry);
        warner_say(retention->warner, "cannot delete %s from the store: %s", path, strerror(cause));
        retention->has_warned_of_failure = true;
    }
    return !cause;
}

/* Whether the queue ran out, though files that may be due were left out of it. */
static bool needs_refill(const struct retention *retention, const struct file_set *file_set)
{
    return file_set->is_partial && arrlenu(file_set->queue) == 0 &&
           (file_set->first_unqueued.ended < age_cutoff_time(&retention->cutoff) ||
            total_bytes(retention) > retention->max_size);
}

/* The set whose oldest file is to be deleted next, or NULL. */
static struct file_set *choose(struct retention *retention)
{
    struct file_set *windows = &retention->windows, *incidents = &retention->incidents;
    const struct candidate *window = file_set_oldest(windows),
                           *incident = file_set_oldest(incidents);
    int64_t cutoff = age_cutoff_time(&retention->cutoff);
    if (window && window->ended < cutoff)
        return windows;
    if (incident && incident->ended < cutoff)
        return incidents;
    if (total_bytes(retention) <= retention->max_size || needs_refill(retention, windows) ||
        needs_refill(retention, incidents))
        return NULL;
    if (incident && (!window || incidents->bytes > retention->max_size / INCIDENT_SHARE))
        return incidents;
    return window ? windows : NULL;
}

/* An incident's two files are neighbours in the queue, the text first. */
static bool delete_incident_json(struct retention *retention, struct store_entry text)
{
    const struct candidate *next = file_set_oldest(&retention->incidents);
    text.is_json = true;
    if (!next || entry_compare(&next->entry, &text) != 0)
        return false;
    struct candidate json = arrpop(retention->incidents.queue);
    return delete_entry(retention, &json.entry);
}

/* Deletes what is due until the queues run out. True if it deleted something. */
static bool delete_due(struct retention *retention, bool *is_exhausted)
{
    bool has_deleted = false;
    struct candidate spared = {0};
    for (struct file_set *file_set; retention->is_current && (file_set = choose(retention));) {
        struct candidate oldest = arrpop(file_set->queue);
        if (is_newest(retention, &oldest.entry)) {
            spared = oldest;
            continue;
        }
        has_deleted |= delete_entry(retention, &oldest.entry);
        if (file_set == &retention->incidents)
            has_deleted |= delete_incident_json(retention, oldest.entry);
    }
    *is_exhausted = needs_refill(retention, &retention->windows) ||
                    needs_refill(retention, &retention->incidents);
    if (spared.entry.target)
        arrput(retention->windows.queue, spared);
    return has_deleted;
}

/* At start-up, a gap longer than --keep may mean that the daemon was stopped or that the clock is
 * wrong. Assume the clock, since otherwise the whole history would be deleted. */
static void discount_long_gap(struct retention *retention)
{
    int64_t gap = retention->written_after - retention->written_before;
    if (retention->written_before == 0 || gap <= retention->cutoff.keep)
        return;
    age_cutoff_assume_step(&retention->cutoff, retention->written_before, retention->written_after);
    warner_say(retention->warner,
               "the store's history has a gap of %s, which is longer than --keep; in case the "
               "clock is wrong, the gap does not count towards the age of the files before it",
               duration_show(gap).text);
}

static void warn_of_size(struct retention *retention)
{
    if (total_bytes(retention) <= retention->max_size || retention->has_warned_of_size)
        return;
    retention->has_warned_of_size = true;
    warner_say(retention->warner,
               "the store takes %s with all deleted that can be, which is over --max-size %s",
               size_show(total_bytes(retention)).text, size_show(retention->max_size).text);
}

void retention_trim(struct retention *retention, struct clocks now)
{
    bool is_first = retention->cutoff.last.wall == 0;
    if (age_cutoff_advance(&retention->cutoff, now) || now.steady >= retention->next_scan)
        retention->is_current = false;
    if (!retention->is_current)
        scan(retention);
    if (is_first)
        discount_long_gap(retention);

    /* Stop after a scan that leads to no deletion, or undeletable files would loop forever. */
    for (bool is_fresh = false;; is_fresh = true) {
        bool is_exhausted, has_deleted = delete_due(retention, &is_exhausted);
        if ((retention->is_current && !is_exhausted) || (is_fresh && !has_deleted))
            break;
        scan(retention);
    }
    warn_of_size(retention);
}
