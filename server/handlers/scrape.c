/* /debug/pprof/profile, once its seconds are over: the windows that the scraper has not had. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "profile/merge.h"
#include "profile/view.h"
#include "server/handlers/handlers.h"
#include "server/handlers/scrape_encoding.h"
#include "store/entry.h"
#include "store/windows.h"

/* A window that closed longer ago than this is not sent late. */
#define LONGEST_DELAY (60 * SECOND)
/* Readers need a period even where no sample has one. This is Go's. */
#define EMPTY_PERIOD (10 * MILLISECOND)

/* Pyroscope rejects a label of over 2,048 bytes, and cleaning can make one byte three. */
enum { MOST_LABEL_BYTES = 2048 / 3 };

struct relabelling {
    struct profile *profile;
    const struct view_options *view;
    int32_t target; /* from 1 */
    string_id target_name;
};

static string_id shorten_label(struct profile *profile, string_id label)
{
    const char *text = profile_string(profile, label);
    return strlen(text) > MOST_LABEL_BYTES ? profile_add_bytes(profile, text, MOST_LABEL_BYTES)
                                           : label;
}

/* Parca drops labels, so what must stay apart there becomes a frame. Each is added as the caller of
 * the one before. */
static void add_roots(const struct relabelling *how, struct profile_sample *sample)
{
    struct profile *profile = how->profile;
    struct profile_stack stack = profile_stack(profile, sample->stack);
    SCOPED(array_free) uint32_t *frames = NULL;
    for (size_t i = 0; i < stack.depth; i++)
        arrput(frames, stack.locations[i]);
    if (!stack.depth || walk_end_is_cut(sample->labels.walk_end))
        arrput(frames, profile_add_named_location(
                           profile, 0, profile_add_string(profile, VIEW_TRUNCATED_NAME)));
    if (sample->labels.process)
        arrput(frames, profile_add_named_location(profile, 0, sample->labels.process));
    arrput(frames, profile_add_named_location(profile, 0, how->target_name));
    sample->stack = profile_add_stack(profile, frames, arrlenu(frames));
}

/* A scraper cannot follow a waiter to its holder, so the wait itself takes the holder's stack. The
 * lock stays as a label if it has a name: there can be any number of addresses. */
static void move_to_holder(struct profile *profile, struct profile_sample *sample)
{
    struct profile_blame blame = profile->blames[sample->labels.blame];
    *sample = profile_blamed_sample(profile, *sample);
    if (!blame.state) {
        string_id name = profile_add_string(profile, VIEW_NO_HOLDER_NAME);
        sample->stack = profile_add_stack(
            profile, &(uint32_t){profile_add_named_location(profile, 0, name)}, 1);
    }
    bool is_address = text_starts_with(profile_string(profile, blame.lock), "0x");
    struct profile_blame lock = {.lock = shorten_label(profile, blame.lock)};
    sample->labels.blame = is_address ? 0 : profile_add_blame(profile, lock);
}

/* Drops the labels that can take any number of values, since a scraper's database keeps a series
 * for each distinct set. */
static bool relabel(void *context, struct profile_sample *sample)
{
    const struct relabelling *how = context;
    struct labels *labels = &sample->labels;
    if (!view_mode_keeps(how->view->mode, labels))
        return false;
    if (how->view->mode == VIEW_BLAME)
        move_to_holder(how->profile, sample);
    else
        labels->blame = 0;
    add_roots(how, sample);
    sample->weight = round(sample->weight); /* a fraction would be written as a label */
    labels->pid = how->target;
    labels->tid = 0;
    labels->process = 0;
    labels->block = 0;
    labels->thread = how->view->threads ? shorten_label(how->profile, labels->thread) : 0;
    return true;
}

static struct store_entry *windows_of(const struct store_entry *windows, const char *target)
{
    struct store_entry *own = NULL;
    array_each(window, windows)
        if (strcmp(window->target, target) == 0)
            arrput(own, *window);
    return own;
}

/* `windows` and `targets` are arrays, and `pid` is as for windows_read(). Each sample's `pid` label
 * becomes its target's place in `targets`, from 1. Of `view`, only `mode` and `threads` count. With
 * no windows the result has no period. */
static struct profile *scrape_read(const char *directory, const struct store_entry *windows,
                                   const char *const *targets, int32_t pid,
                                   const struct view_options *view, const struct warner *warner)
{
    struct merge merge = {0};
    int64_t longest = 0;
    for (size_t i = 0; i < arrlenu(targets); i++) {
        SCOPED(array_free) struct store_entry *own = windows_of(windows, targets[i]);
        OWNED(profile) *profile = windows_read(directory, own, pid, false, NULL, warner);
        if (!profile->period)
            continue;
        longest = MAX(longest, profile->duration);
        SCOPED(pointer_free) char *name = text_clean(targets[i]);
        struct relabelling how = {profile, view, (int32_t)i + 1, profile_add_string(profile, name)};
        profile_rewrite_samples(profile, relabel, &how);
        merge_add(&merge, TAKE(profile));
    }
    struct profile *sum = merge_finish(&merge);
    sum->duration = longest; /* the targets ran side by side */
    sum->lacks_states = view->mode != VIEW_WALL;
    arrfree(
        sum->resources); /* a scraper would store the comment that holds them, and not read it */
    return sum;
}

static void add_lines(struct interner *set, const char *text)
{
    for (const char *end; text && (end = strchr(text, '\n')); text = end + 1)
        interner_add(set, text, (size_t)(end - text));
}

/* An array of the windows that closed after `from`, up to `to`, and have not been sent yet. */
static struct store_entry *choose_windows(struct response *response, const struct listing *listing,
                                          int64_t from, int64_t to)
{
    SCOPED(interner_clear) struct interner paths = {0};
    add_lines(&paths, response->memo->text);
    size_t sent = interner_count(&paths);
    struct store_entry *chosen = NULL;
    array_each(entry, listing->entries) {
        int64_t close = entry->time + entry->span;
        if (entry->kind != ENTRY_WINDOW || close <= from)
            continue;
        SCOPED(pointer_free) char *path = entry_path(entry);
        bool is_new = interner_add(&paths, path, strlen(path)) >= sent;
        if (is_new && close > to)
            continue;
        if (is_new)
            arrput(chosen, *entry);
        if (close > to - LONGEST_DELAY)
            fprintf(response->next_memo, "%s\n", path);
    }
    return chosen;
}

enum status handle_scrape(struct response *response)
{
    const struct query *query = response->query;
    int64_t from = MAX(response->memo->origin, query->now - LONGEST_DELAY);
    int64_t to = query->now + query->seconds * SECOND;
    SCOPED(listing_clear) struct listing listing = {0};
    int32_t pid;
    enum status status = response_list(response, from, 0, &listing, &pid);
    if (status != STATUS_OK)
        return status;
    SCOPED(array_free) struct store_entry *windows = choose_windows(response, &listing, from, to);
    OWNED(profile) *profile =
        scrape_read(query->directory, windows, listing.targets, pid, &query->view, query->warner);
    if (!profile->period) {
        profile->period = EMPTY_PERIOD;
        profile->start_time = query->now;
        profile->duration = query->seconds * SECOND;
    }
    struct pprof_scrape scrape = {view_mode_name(query->view.mode), listing.targets};
    scrape_encoding_write(response->body, profile, &scrape, (uint64_t)query->now);
    return STATUS_OK;
}
