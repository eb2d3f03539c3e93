#include "cli/common/selection.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cli/cli.h"
#include "store/windows.h"
#include "target/live/proc.h"

enum { MOST_LISTED = 10 };

/* A line for each target that has windows among `entries`, or NULL. The caller frees it. */
static char *describe_targets(const struct store_entry *entries, size_t *count)
{
    SCOPED(interner_clear) struct interner targets = {0};
    array_each(entry, entries)
        if (entry->kind == ENTRY_WINDOW)
            interner_add(&targets, entry->target, strlen(entry->target));
    *count = arrlenu(targets.entries);
    char *lines = NULL;
    for (size_t i = 0; i < MIN(*count, MOST_LISTED); i++) {
        struct time_range extent = {0};
        time_range_add(&extent, entries, targets.entries[i].bytes);
        SCOPED(pointer_free) char *name = text_clean(targets.entries[i].bytes);
        memory_append(&lines, "%s%zu window%s of %.64s, %s", i ? "\n  " : "", extent.windows,
                      text_plural((long long)extent.windows), name,
                      timestamp_show_period(extent.start, extent.end).text);
    }
    if (*count > MOST_LISTED)
        memory_append(&lines, "\n  and %zu more", *count - MOST_LISTED);
    return lines;
}

static struct store_range range_of(const struct time_cut *times, const char *target)
{
    return (struct store_range){times->since.time, times->until.time, target};
}

static char *describe_selection(const struct selection *selection)
{
    const struct time_cut *times = &selection->times;
    char *text = memory_copy_text("");
    if (selection->process)
        memory_append(&text, " of %s%s", selection->pid ? "process " : "", selection->process);
    if (times->since.kind != MOMENT_OPEN)
        memory_append(&text, " since %s", timestamp_show(times->since.time).text);
    if (times->until.kind != MOMENT_OPEN)
        memory_append(&text, " until %s", timestamp_show(times->until.time).text);
    return text;
}

static bool explain_emptiness(const struct selection *selection, const char *directory,
                              const char *lack, struct error *error)
{
    SCOPED(listing_clear) struct listing all = {0};
    if (!listing_read(&all, directory, &(struct store_range){0}, error))
        return false;
    size_t count;
    SCOPED(pointer_free) char *targets = describe_targets(all.entries, &count);
    if (!targets)
        return error_set(error,
                         "%s has no windows yet; the daemon saves one when it has sampled a target "
                         "for the length of a window",
                         directory);
    SCOPED(pointer_free) char *wanted = describe_selection(selection);
    return error_set(error, "%s has no %s%s. It has:\n  %s", directory, lack, wanted, targets);
}

static void say_what_was_read(const struct store_entry *used, const char *directory)
{
    size_t count;
    SCOPED(pointer_free) char *targets = describe_targets(used, &count);
    if (count == 1)
        cli_say("read %s", targets);
    else
        cli_say("merged %zu targets of %s; --process NAME picks one:\n  %s", count, directory,
                targets);
}

static bool has_name(void *name, struct profile_sample *sample)
{
    return sample->labels.process == *(const string_id *)name;
}

/* False if nothing is left. */
static bool keep_name(struct profile *profile, const char *name)
{
    SCOPED(pointer_free) char *short_name = memory_format("%.*s", PROC_NAME_SIZE - 1, name);
    string_id id = profile_add_string(profile, short_name);
    bool has_others = false;
    array_each(sample, profile->samples)
        has_others |= sample->labels.process != id;
    profile_rewrite_samples(profile, has_name, &id);
    profile->command = id;
    if (has_others)
        arrfree(profile->resources); /* they are sums over all the processes */
    return profile->samples;
}

static bool names_processes(const struct profile *profile)
{
    array_each(sample, profile->samples)
        if (sample->labels.process)
            return true;
    return false;
}

enum process_names { NAMES_UNKNOWN, NAMES_ABSENT, NAMES_PRESENT };

static enum process_names look_for_names(const char *directory, const struct store_entry *window)
{
    SCOPED(array_free) struct store_entry *one = NULL;
    arrput(one, *window);
    OWNED(profile) *profile = windows_read(directory, one, 0, true, NULL, NULL);
    if (!profile->samples)
        return NAMES_UNKNOWN;
    return names_processes(profile) ? NAMES_PRESENT : NAMES_ABSENT;
}

/* A name that no target has may be that of processes in a target such as a whole machine. Each
 * target's first readable window tells whether it is one. Those before it are kept, to be warned
 * of. */
static bool list_wide_targets(struct listing *listing, const char *directory,
                              struct store_range range, struct error *error)
{
    listing_clear(listing);
    *listing = (struct listing){0};
    range.target = NULL;
    if (!listing_read(listing, directory, &range, error))
        return false;
    SCOPED(interner_clear) struct interner targets = {0};
    SCOPED(array_free) enum process_names *names = NULL;
    SCOPED(array_free) struct store_entry *all = TAKE(listing->entries);
    array_each(entry, all) {
        if (entry->kind != ENTRY_WINDOW)
            continue;
        uint32_t target = interner_add(&targets, entry->target, strlen(entry->target));
        if (target >= arrlenu(names))
            arrput(names, NAMES_UNKNOWN);
        if (names[target] == NAMES_UNKNOWN)
            names[target] = look_for_names(directory, entry);
        if (names[target] != NAMES_ABSENT)
            arrput(listing->entries, *entry);
    }
    return true;
}

struct profile *selection_read(const struct selection *selection, const char *directory,
                               struct time_range *extent, struct error *error)
{
    const struct time_cut *times = &selection->times, *other = selection->other_times;
    if (times->since.kind == MOMENT_OFFSET || times->until.kind == MOMENT_OFFSET) {
        error_format(error,
                     "a time with + counts from the start of a recording, and %s is a daemon's "
                     "directory; give a time ago (10m) or of day (03:12)",
                     directory);
        return NULL;
    }
    struct store_range range = range_of(times, selection->process);
    struct store_range other_range = other ? range_of(other, NULL) : range;
    SCOPED(listing_clear) struct listing listing = {0};
    int32_t pid;
    if (!listing_read_process(&listing, directory, &range, &pid, error))
        return NULL;
    bool is_by_label = selection->process && !listing.target && !pid;
    if (is_by_label && !list_wide_targets(&listing, directory, range, error))
        return NULL;
    if (!listing.target)
        listing_warn_of_unreadable(&listing, directory, &cli_warner);

    SCOPED(array_free) struct store_entry *chosen = NULL;
    array_each(entry, listing.entries)
        if (entry->kind == ENTRY_WINDOW &&
            !(other && time_range_prefers_other(&other_range, &range, entry)))
            arrput(chosen, *entry);
    SCOPED(windows_used_clear) struct windows_used used = {0};
    OWNED(profile) *profile =
        windows_read(directory, chosen, pid, selection->has_one_block, &used, &cli_warner);
    if (is_by_label)
        keep_name(profile, selection->process);
    if (!profile->samples) {
        const char *lack = used.entries || (chosen && pid) ? "samples"
                           : chosen                        ? "readable windows"
                           : listing.entries && other      ? "windows mostly in the range"
                                                           : "windows";
        explain_emptiness(selection, directory, lack, error);
        return NULL;
    }
    say_what_was_read(used.entries, directory);
    time_range_add(extent, used.entries, NULL);
    return TAKE(profile);
}

static bool has_pid(void *pid, struct profile_sample *sample)
{
    return sample->labels.pid == *(const int32_t *)pid;
}

/* The caller frees it. */
static char *list_names(const struct profile *profile)
{
    SCOPED(interner_clear) struct interner names = {0};
    array_each(sample, profile->samples)
        if (sample->labels.process)
            interner_add(&names, &sample->labels.process, sizeof sample->labels.process);
    char *list = NULL;
    for (size_t i = 0; i < MIN(arrlenu(names.entries), MOST_LISTED); i++) {
        SCOPED(pointer_free)
        char *name =
            text_clean(profile_string(profile, *(const string_id *)names.entries[i].bytes));
        memory_append(&list, "%s%s", i ? ", " : "", name);
    }
    if (arrlenu(names.entries) > MOST_LISTED)
        memory_append(&list, ", and more; 'stacktap report' lists the busiest");
    return list;
}

static bool keep_process(const struct selection *selection, struct profile *profile,
                         const char *name, struct error *error)
{
    if (!selection->pid && names_processes(profile)) {
        SCOPED(pointer_free) char *names = list_names(profile);
        return keep_name(profile, selection->process) ||
               error_set(
                   error,
                   "%s has no process called %s; leave --process out, or give a PID or one of: %s",
                   name, selection->process, names);
    }
    SCOPED(interner_clear) struct interner pids = {0};
    array_each(sample, profile->samples) {
        if (!sample->labels.pid)
            return error_set(error,
                             "--process needs PIDs, and %s has samples without them (folded text "
                             "has none); record to .pb.gz, which keeps them",
                             name);
        interner_add(&pids, &sample->labels.pid, sizeof sample->labels.pid);
    }
    profile_rewrite_samples(profile, has_pid, &(int32_t){selection->pid});
    if (arrlenu(pids.entries) > 1)
        arrfree(profile->resources); /* they are sums over all the processes */
    if (profile->samples)
        return true;
    SCOPED(pointer_free) char *list = NULL;
    for (size_t i = 0; i < MIN(arrlenu(pids.entries), MOST_LISTED); i++)
        memory_append(&list, "%s%d", i ? ", " : "", *(const int32_t *)pids.entries[i].bytes);
    if (arrlenu(pids.entries) > MOST_LISTED)
        memory_append(&list, ", and more");
    if (!selection->pid)
        return error_set(error,
                         "--process NAME needs a daemon's directory; for %s, give a PID: it has %s",
                         name, list ? list : "none");
    return error_set(error, "%s has no samples of process %d; it has %s", name, selection->pid,
                     list ? list : "none");
}

bool selection_apply(const struct selection *selection, struct profile *profile, const char *name,
                     struct error *error)
{
    return (!selection->process || keep_process(selection, profile, name, error)) &&
           time_cut_apply(&selection->times, profile, name, error);
}
