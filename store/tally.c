#include "store/tally.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "base/text.h"

/* A window is saved after it ends, and much later if names or the disk are slow. */
#define LONGEST_DELAY (10 * MINUTE)

enum { FIELD_COUNT = sizeof(struct target_tally) / sizeof(int64_t) };

union fields {
    struct target_tally target;
    int64_t all[FIELD_COUNT];
};

static struct target_tally *target_named(struct tally *tally, const char *name, size_t size)
{
    uint32_t id = interner_add(&tally->names, name, size);
    if (id == arrlenu(tally->targets))
        arrput(tally->targets, (struct target_tally){0});
    return &tally->targets[id];
}

/* After the clock is set back, files dated in the future must not hide the new ones. */
static bool is_later(int64_t time, int64_t other, int64_t now)
{
    int64_t future = (now + MINUTE) / MILLISECOND;
    return !other || ((time > future) == (other > future) ? time > other : other > future);
}

static void note_latest(struct target_tally *target, const struct store_entry *entry, int64_t now)
{
    int64_t end = (entry->time + entry->span) / MILLISECOND;
    if (!is_later(end, target->latest[entry->kind], now))
        return;
    target->latest[entry->kind] = end;
    if (entry->kind != ENTRY_WINDOW)
        return;
    target->latest_span = entry->span / MILLISECOND;
    target->lacks_queued = !entry->has_queued;
}

static void count(struct target_tally *target, const struct store_entry *entry)
{
    target->counts[entry->kind]++;
    target->recorded += entry->span / MILLISECOND;
    target->running += entry->cpu / MILLISECOND;
    target->queued += entry->queued / MILLISECOND;
    target->waiting += entry->wait / MILLISECOND;
}

/* `next` is what `last` becomes. Looking a path up in `last` adds it, hence `seen_count`. */
static void add_entry(struct tally *next, struct tally *last, size_t seen_count,
                      struct target_tally *target, const struct store_entry *entry)
{
    int64_t end = entry->time + entry->span;
    if (end <= MIN(last->since, next->since))
        return;
    SCOPED(pointer_free) char *path = entry_path(entry);
    if (end > last->since && interner_add(&last->seen, path, strlen(path)) >= seen_count)
        count(target, entry);
    if (end > next->since)
        interner_keep(&next->seen, path);
}

bool tally_update(struct tally *tally, const char *directory, int64_t now, struct error *error)
{
    struct tally next = {.since = now - LONGEST_DELAY, .has_listed_all = true};
    struct store_range range = {.since = tally->has_listed_all ? MIN(tally->since, next.since) : 0};
    SCOPED(listing_clear) struct listing listing = {0};
    if (!listing_read(&listing, directory, &range, error))
        return false;

    SCOPED(interner_clear) struct interner raw_names = {0};
    SCOPED(array_free) size_t *rows = NULL; /* in `next`, by the raw name's id */
    array_each(raw, listing.targets) {
        SCOPED(pointer_free) char *name = text_clean(*raw);
        struct target_tally *target = target_named(&next, name, strlen(name));
        *target = *target_named(tally, name, strlen(name));
        interner_keep(&raw_names, *raw);
        arrput(rows, (size_t)(target - next.targets));
    }
    size_t seen_count = interner_count(&tally->seen);
    array_each(entry, listing.entries) {
        if (entry->is_json || !rows)
            continue;
        struct target_tally *target =
            &next.targets[rows[interner_add(&raw_names, entry->target, strlen(entry->target))]];
        note_latest(target, entry, now);
        add_entry(&next, tally, seen_count, target, entry);
    }
    tally_clear(tally);
    *tally = next;
    return true;
}

/* A line of `since` and the number of targets, a line for each target, and one for each path. */
void tally_write(const struct tally *tally, FILE *stream)
{
    fprintf(stream, "%" PRId64 " %zu\n", tally->since, arrlenu(tally->targets));
    for (size_t id = 0; id < arrlenu(tally->targets); id++) {
        union fields fields = {tally->targets[id]};
        for (size_t i = 0; i < FIELD_COUNT; i++)
            fprintf(stream, "%" PRId64 " ", fields.all[i]);
        fprintf(stream, "%s\n", (const char *)tally->names.entries[id].bytes);
    }
    array_each(path, tally->seen.entries)
        fprintf(stream, "%s\n", (const char *)path->bytes);
}

static int64_t take_number(const char **text)
{
    char *end;
    int64_t number = strtoll(*text, &end, 10);
    *text = end + 1;
    return number;
}

void tally_parse(struct tally *tally, const char *text)
{
    tally->has_listed_all = true;
    tally->since = take_number(&text);
    for (int64_t left = take_number(&text); left > 0; left--) {
        union fields fields;
        for (size_t i = 0; i < FIELD_COUNT; i++)
            fields.all[i] = take_number(&text);
        size_t size = strcspn(text, "\n");
        *target_named(tally, text, size) = fields.target;
        text += size + 1;
    }
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        interner_add(&tally->seen, text, (size_t)(end - text));
}

void tally_clear(struct tally *tally)
{
    interner_clear(&tally->seen);
    interner_clear(&tally->names);
    arrfree(tally->targets);
}
