/* /flamegraph.svg and /profile.pb.gz: the windows of a range of time, merged. */
#include "base/array.h"
#include "base/timestamp.h"
#include "flamegraph/flamegraph.h"
#include "profile/filter.h"
#include "profile/formats/pprof.h"
#include "server/handlers/handlers.h"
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

/* Sets `profile`, which the caller destroys whatever the status, and the time that it spans. */
static enum status read_range(struct response *response, bool keeps_blocks,
                              struct profile **profile, struct period_text *period)
{
    const struct query *query = response->query;
    SCOPED(listing_clear) struct listing listing = {0};
    int32_t pid;
    enum status status = response_list(response, query->since, query->until, &listing, &pid);
    if (status != STATUS_OK)
        return status;

    SCOPED(array_free) struct store_entry *used = NULL;
    *profile =
        windows_read(query->directory, listing.entries, pid, !keeps_blocks, &used, query->warner);
    struct time_range extent = {0};
    time_range_add(&extent, used, NULL);
    *period = timestamp_show_period(extent.start, extent.end);
    if (arrlenu((*profile)->samples) == 0)
        return response_refuse(response, STATUS_NOT_FOUND,
                               "no samples were recorded in this range%s%s; choose a wider one",
                               query->process ? " for " : "", query->process ? query->process : "");
    if (!profile_filter(*profile, &query->view, &response->error))
        return STATUS_NOT_FOUND;
    if (arrlenu((*profile)->samples) == 0)
        return response_refuse(response, STATUS_NOT_FOUND,
                               "no samples in this range are of %s threads; try the mode 'wall'",
                               view_mode_description(query->view.mode));
    return STATUS_OK;
}

enum status handle_flamegraph(struct response *response)
{
    OWNED(profile) *profile = NULL;
    struct period_text period;
    enum status status = read_range(response, false, &profile, &period);
    if (status != STATUS_OK)
        return status;
    OWNED(view) *view = view_create(profile, &response->query->view, &response->error);
    if (!view)
        return STATUS_BAD_REQUEST;
    struct flamegraph_options style = flamegraph_defaults;
    style.width = response->query->width;
    style.when = period.text;
    flamegraph_write(response->body, view, &style);
    return STATUS_OK;
}

enum status handle_profile(struct response *response)
{
    OWNED(profile) *profile = NULL;
    struct period_text period;
    enum status status = read_range(response, true, &profile, &period);
    if (status != STATUS_OK)
        return status;
    struct error cause;
    if (!pprof_check_readable(profile, &cause))
        return response_refuse(
            response, STATUS_BAD_REQUEST,
            "stacktap could not read this profile back: %s; choose a shorter range", cause.message);
    pprof_write(response->body, profile, NULL);
    return STATUS_OK;
}
