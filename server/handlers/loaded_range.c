#include "server/handlers/loaded_range.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "flamegraph/flamegraph.h"
#include "store/time_range.h"
#include "store/windows.h"

enum status response_list(struct response *response, int64_t since, int64_t until,
                          struct listing *listing, int32_t *pid)
{
    const struct query *query = response->query;
    struct store_range range = {since, until, query->process};
    if (!listing_read_process(listing, query->directory, &range, pid, &response->error))
        return STATUS_FAILED;
    if (query->process && !listing->target && !*pid)
        return response_refuse(response, STATUS_NOT_FOUND,
                               "the store has no target named '%s'; /api/timeline lists them",
                               query->process);
    return STATUS_OK;
}

/* The remedy depends on where the range lies. The caller frees it. */
static char *advise(const struct query *query, const struct store_range *range, const char *target)
{
    if (range->since >= query->now)
        return memory_copy_text("it is in the future");
    SCOPED(listing_clear) struct listing all = {0};
    struct error ignored;
    struct time_range extent = {0};
    if (listing_read(&all, query->directory, &(struct store_range){.target = target}, &ignored))
        time_range_add(&extent, all.entries, NULL);
    if (!extent.windows)
        return memory_copy_text("the daemon has not saved a window yet");
    if (range->since >= extent.end)
        return memory_format("the last window ended at %s, and each is saved when it closes",
                             timestamp_show(extent.end).text);
    if (range->until && range->until <= extent.start)
        return memory_format("the first window starts at %s", timestamp_show(extent.start).text);
    return memory_copy_text("choose a wider one");
}

enum status loaded_range_read(struct loaded_range *loaded, struct response *response,
                              const struct store_range *range, const struct store_range *other,
                              bool keeps_blocks)
{
    const struct query *query = response->query;
    SCOPED(listing_clear) struct listing listing = {0};
    int32_t pid;
    enum status status = response_list(response, range->since, range->until, &listing, &pid);
    if (status != STATUS_OK)
        return status;

    SCOPED(array_free) struct store_entry *chosen = NULL;
    array_each(entry, listing.entries)
        if (!other || !time_range_prefers_other(other, range, entry))
            arrput(chosen, *entry);
    SCOPED(windows_used_clear) struct windows_used used = {0};
    loaded->profile =
        windows_read(query->directory, chosen, pid, !keeps_blocks, &used, query->warner);
    struct time_range extent = {0};
    time_range_add(&extent, used.entries, NULL);
    loaded->period = timestamp_show_period(extent.start, extent.end);
    loaded->damaged = used.damaged;
    if (loaded->profile->samples)
        return STATUS_OK;
    if (used.damaged)
        return response_refuse(response, STATUS_NOT_FOUND,
                               "no samples could be read: %zu window%s in this range %s damaged; "
                               "the server's log names the files",
                               used.damaged, text_plural((long long)used.damaged),
                               used.damaged == 1 ? "is" : "are");
    SCOPED(pointer_free) char *advice = advise(query, range, listing.target);
    return response_refuse(
        response, STATUS_NOT_FOUND, "no samples were recorded in this range%s%s; %s",
        query->process ? " for " : "", query->process ? query->process : "", advice);
}

void loaded_range_clear(struct loaded_range *loaded)
{
    profile_release(&loaded->profile);
}

char *loaded_range_warning(size_t damaged)
{
    return damaged ? memory_format("Samples are missing: %zu damaged window%s could not be read. "
                                   "The server's log names the files.",
                                   damaged, text_plural((long long)damaged))
                   : NULL;
}

struct flamegraph_options loaded_range_style(const struct query *query, size_t damaged,
                                             struct flamegraph_insights *insights)
{
    if (damaged)
        arrput(insights->findings, loaded_range_warning(damaged));
    struct flamegraph_options style = flamegraph_defaults;
    style.width = query->width;
    style.has_no_switches = !query->has_switches;
    style.insights = *insights;
    return style;
}
