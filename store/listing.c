#include "store/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "base/text.h"
#include "store/folder.h"
#include "store/format_marker.h"

struct search {
    struct listing *listing;
    struct store_range range;
    bool saw_early_window; /* one that starts no later than the range */
};

static bool fail(const char *directory, int cause, struct error *error)
{
    struct stat status;
    if (cause == ENOENT || cause == ENOTDIR)
        return error_set(
            error,
            "cannot read the store %s: %s; name the directory given to `stacktap daemon --dir`",
            directory, strerror(cause));
    if (cause != EACCES || stat(directory, &status) != 0)
        return error_set(error, "cannot read the store %s: %s", directory, strerror(cause));
    const struct passwd *user = getpwuid(status.st_uid);
    SCOPED(pointer_free)
    char *owner = user ? memory_copy_text(user->pw_name) : memory_format("user %u", status.st_uid);
    return error_set(error,
                     "cannot read the store %s: %s; it belongs to %s, so read it as that user, or "
                     "start the daemon with --group and a group that you are in",
                     directory, strerror(cause), owner);
}

static void note_entry(void *context, int folder, const char *name, const struct store_entry *entry)
{
    struct search *search = context;
    /* List a window even if it is no regular file, so that its reader warns of it. */
    struct stat status;
    if (entry->kind != ENTRY_WINDOW &&
        (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode)))
        return;
    search->saw_early_window |= entry->kind == ENTRY_WINDOW && entry->time <= search->range.since;
    if (entry->time < search->range.until &&
        (entry->time >= search->range.since || entry->time + entry->span > search->range.since))
        arrput(search->listing->entries, *entry);
}

static bool search_days(struct search *search, int store, const char *target, const int64_t *days)
{
    array_each(day, days) {
        search->saw_early_window = false;
        if (*day < search->range.until &&
            !folder_visit_day(store, target, *day, FOLDER_ANY_TYPE, note_entry, search))
            return false;
        /* Windows follow each other, so none from a day before this one reaches the range. */
        if (search->saw_early_window)
            break;
    }
    return true;
}

/* A very long name is stored in a short form, and JSON can give a name only in its cleaned form. */
static const char *find_target(const struct entry_name *targets, const char *name)
{
    struct entry_name folder = entry_target_folder(name);
    const char *found = NULL;
    array_each(target, targets) {
        SCOPED(pointer_free) char *shown = text_clean(target->text);
        if (strcmp(entry_target_folder(target->text).text, folder.text) == 0 ||
            (!found && strcmp(shown, name) == 0))
            found = target->text;
    }
    return found;
}

/* False, with errno, if it cannot be read. */
static bool search_target(struct search *search, int store, const char *name, bool is_named)
{
    struct listing *listing = search->listing;
    SCOPED(array_free) int64_t *days = NULL;
    if (!folder_days(store, name, &days)) {
        /* The daemon's folders are as readable as the store, so this one is not the daemon's. */
        if (errno != EACCES || is_named)
            return false;
        arrput(listing->unreadable, interner_keep(&listing->names, entry_target_folder(name).text));
    }
    if (!days)
        return true;
    const char *target = interner_keep(&listing->names, name);
    arrput(listing->targets, target);
    if (is_named)
        listing->target = target;
    return (search->range.target && !is_named) || search_days(search, store, target, days);
}

/* A copy made with a shell wildcard lacks the marker, so look for entries instead. */
static bool looks_like_store(int store, const struct entry_name *targets)
{
    array_each(target, targets)
        if (folder_has_entries(store, target->text))
            return true;
    return faccessat(store, MARKER_NAME, F_OK, 0) == 0;
}

bool listing_read(struct listing *listing, const char *directory, const struct store_range *range,
                  struct error *error)
{
    SCOPED(fd_close) int store = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store < 0)
        return fail(directory, errno, error);
    enum format_marker marker = format_marker_read(store, directory, error);
    if (marker == MARKER_REFUSED)
        return false;

    SCOPED(array_free) struct entry_name *targets = NULL;
    if (!folder_targets(store, &targets))
        return fail(directory, errno, error);
    if (marker == MARKER_MISSING && !looks_like_store(store, targets))
        return error_set(error,
                         "%s is a directory, but no store; name the one given to `stacktap daemon "
                         "--dir`",
                         directory);

    struct search search = {.listing = listing, .range = *range};
    if (!range->until)
        search.range.until = INT64_MAX;
    const char *named = range->target ? find_target(targets, range->target) : NULL;
    array_each(target, targets) {
        if (search_target(&search, store, target->text, target->text == named))
            continue;
        int cause = errno;
        SCOPED(pointer_free)
        char *folder = memory_format("%s/%s", directory, entry_target_folder(target->text).text);
        return fail(folder, cause, error);
    }
    array_sort(listing->entries, entry_compare);
    return true;
}

int32_t listing_parse_pid(const char *text)
{
    long long number = text[strspn(text, "0123456789")] ? 0 : strtoll(text, NULL, 10);
    return number <= INT32_MAX ? (int32_t)number : 0;
}

bool listing_read_process(struct listing *listing, const char *directory,
                          const struct store_range *range, int32_t *pid, struct error *error)
{
    if (!listing_read(listing, directory, range, error))
        return false;
    *pid = range->target && !listing->target ? listing_parse_pid(range->target) : 0;
    if (!*pid)
        return true;
    listing_clear(listing);
    *listing = (struct listing){0};
    return listing_read(listing, directory, &(struct store_range){range->since, range->until, NULL},
                        error);
}

void listing_warn_of_unreadable(const struct listing *listing, const char *directory,
                                const struct warner *warner)
{
    array_each(folder, listing->unreadable)
        warner_say(warner, "skipped the folder %s/%s, which this user may not read", directory,
                   *folder);
}

void listing_clear(struct listing *listing)
{
    arrfree(listing->unreadable);
    arrfree(listing->entries);
    arrfree(listing->targets);
    interner_clear(&listing->names);
}
