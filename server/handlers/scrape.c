/* /debug/pprof/profile, once its seconds are over: the windows that the scraper has not had. */
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "profile/formats/pprof.h"
#include "server/handlers/handlers.h"
#include "store/scrape.h"

/* A window that closed longer ago than this is not sent late. */
#define LONGEST_DELAY (60 * SECOND)
/* Readers need a period even where no sample has one. This is Go's. */
#define EMPTY_PERIOD (10 * MILLISECOND)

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
    add_lines(&paths, response->cursor->paths);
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
            fprintf(response->paths, "%s\n", path);
    }
    return chosen;
}

enum status handle_scrape(struct response *response)
{
    const struct query *query = response->query;
    int64_t from = MAX(response->cursor->origin, query->now - LONGEST_DELAY);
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
    pprof_write(response->body, profile, &scrape);
    return STATUS_OK;
}
