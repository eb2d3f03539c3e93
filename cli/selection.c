#include "cli/selection.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/moment.h"
#include "base/text.h"
#include "cli/cli.h"
#include "profile/store/windows.h"

enum { OPTION_SINCE = 0x990, OPTION_UNTIL, OPTION_PROCESS };
enum { MOST_LISTED = 10 };

static const struct argp_option options[] = {
    {"since", OPTION_SINCE, "T", 0,
     "Read the windows from T on: a time ago (10m), of day (03:12), or with a date "
     "('2026-12-25 03:12', 2026-12-25T03:12:30Z, @SECONDS). Local time unless it has a zone",
     0},
    {"until", OPTION_UNTIL, "T", 0, "Read the windows up to T", 0},
    {"process", OPTION_PROCESS, "NAME|PID", 0,
     "Read one target, or one process. A PID also works on .pb.gz files", 0},
    {0},
};

static int64_t parse_moment(struct argp_state *state, const char *option, const char *text,
                            int64_t now)
{
    struct error error;
    int64_t time = 0;
    if (!moment_parse(text, now, &time, &error))
        argp_error(state, "%s: %s", option, error.message);
    return time;
}

static void check_order(struct argp_state *state, const char *what, const struct store_range *range)
{
    if (range->until && range->since >= range->until)
        argp_error(state, "%s must start before it ends, but is %s", what,
                   moment_show_period(range->since, range->until).text);
}

struct store_range selection_parse_range(struct argp_state *state, const char *option,
                                         const char *text, int64_t now)
{
    struct store_range range = {0};
    const char *dots = strstr(text, "..");
    if (!dots) {
        argp_error(state, "%s takes FROM..TO, such as 2h..1h, 03:00..03:10 or 10m.., not '%s'",
                   option, text);
        return range;
    }
    SCOPED(pointer_free) char *from = memory_format("%.*s", (int)(dots - text), text);
    range.since = *from ? parse_moment(state, option, from, now) : 0;
    range.until = dots[2] ? parse_moment(state, option, dots + 2, now) : 0;
    check_order(state, option, &range);
    return range;
}

static void set_process(struct argp_state *state, struct selection *selection, const char *text)
{
    if (!*text || selection->range.target)
        argp_error(state, "--process takes one name or PID");
    selection->range.target = text;
    selection->pid = listing_parse_pid(text);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct selection *selection = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        selection->now = clock_read(CLOCK_REALTIME);
        return 0;
    case OPTION_SINCE:
        selection->range.since = parse_moment(state, "--since", argument, selection->now);
        return 0;
    case OPTION_UNTIL:
        selection->range.until = parse_moment(state, "--until", argument, selection->now);
        return 0;
    case OPTION_PROCESS:
        set_process(state, selection, argument);
        return 0;
    case ARGP_KEY_END:
        check_order(state, "the range from --since to --until", &selection->range);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp selection_argp = {.options = options, .parser = parse_option};

/* Adds the windows of `target`, or all if that is NULL. */
static void extend(struct extent *extent, const struct store_entry *entries, const char *target)
{
    array_each(entry, entries) {
        if (entry->kind != ENTRY_WINDOW || (target && strcmp(entry->target, target) != 0))
            continue;
        extent->start = extent->windows++ ? MIN(extent->start, entry->time) : entry->time;
        extent->end = MAX(extent->end, entry->time + entry->span);
    }
}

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
        struct extent extent = {0};
        extend(&extent, entries, targets.entries[i].bytes);
        SCOPED(pointer_free) char *name = text_clean(targets.entries[i].bytes);
        memory_append(&lines, "%s%zu window%s of %.64s, %s", i ? "\n  " : "", extent.windows,
                      text_plural((long long)extent.windows), name,
                      moment_show_period(extent.start, extent.end).text);
    }
    if (*count > MOST_LISTED)
        memory_append(&lines, "\n  and %zu more", *count - MOST_LISTED);
    return lines;
}

static char *describe_selection(const struct selection *selection)
{
    const struct store_range *range = &selection->range;
    return memory_format("%s%s%s%s%s%s",
                         !range->target   ? ""
                         : selection->pid ? " of process "
                                          : " of ",
                         range->target ? range->target : "", range->since ? " since " : "",
                         range->since ? moment_show(range->since).text : "",
                         range->until ? " until " : "",
                         range->until ? moment_show(range->until).text : "");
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

static int64_t overlap(const struct store_entry *entry, const struct store_range *range)
{
    return MIN(entry->time + entry->span, range->until ? range->until : INT64_MAX) -
           MAX(entry->time, range->since);
}

static bool is_rivals(const struct selection *selection, const struct store_entry *entry)
{
    if (!selection->rival)
        return false;
    int64_t lead = overlap(entry, selection->rival) - overlap(entry, &selection->range);
    return lead > 0 || (lead == 0 && selection->rival->since < selection->range.since);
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

struct profile *selection_read(const struct selection *selection, const char *directory,
                               struct extent *extent, struct error *error)
{
    SCOPED(listing_clear) struct listing listing = {0};
    int32_t pid;
    if (!listing_read_process(&listing, directory, &selection->range, &pid, error))
        return NULL;
    if (!listing.target)
        listing_warn_of_unreadable(&listing, directory, &cli_warner);

    SCOPED(array_free) struct store_entry *chosen = NULL;
    array_each(entry, listing.entries)
        if (entry->kind == ENTRY_WINDOW && !is_rivals(selection, entry))
            arrput(chosen, *entry);
    SCOPED(array_free) struct store_entry *used = NULL;
    OWNED(profile) *profile =
        selection->has_one_block
            ? windows_read_as_one_block(directory, chosen, pid, &used, &cli_warner)
            : windows_read_noting(directory, chosen, pid, &used, &cli_warner);
    if (!profile->samples) {
        const char *lack = used || (chosen && pid)               ? "samples"
                           : chosen                              ? "readable windows"
                           : listing.entries && selection->rival ? "windows mostly in the range"
                                                                 : "windows";
        explain_emptiness(selection, directory, lack, error);
        return NULL;
    }
    say_what_was_read(used, directory);
    extend(extent, used, NULL);
    return TAKE(profile);
}

static bool has_pid(void *pid, struct profile_sample *sample)
{
    return sample->labels.pid == *(const int32_t *)pid;
}

bool selection_apply(const struct selection *selection, struct profile *profile, const char *name,
                     struct error *error)
{
    const struct store_range *range = &selection->range;
    if (range->since || range->until)
        return error_set(error,
                         "a range of time needs a daemon's directory, and %s is a single profile, "
                         "whose samples have no times",
                         name);
    if (!range->target)
        return true;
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
