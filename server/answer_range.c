/* /flamegraph.svg and /profile.pb.gz: the windows of a range of time, merged. */
#include "base/array.h"
#include "base/moment.h"
#include "flamegraph/flamegraph.h"
#include "profile/filter.h"
#include "profile/formats/pprof.h"
#include "server/answers.h"
#include "store/extent.h"
#include "store/windows.h"

enum status answer_list(struct answer *answer, int64_t since, int64_t until,
                        struct listing *listing, int32_t *pid)
{
    const struct query *query = answer->query;
    struct store_range range = {since, until, query->process};
    if (!listing_read_process(listing, query->directory, &range, pid, &answer->error))
        return STATUS_FAILED;
    if (query->process && !listing->target && !*pid)
        return answer_refuse(answer, STATUS_NOT_FOUND,
                             "the store has no target named '%s'; /api/timeline lists them",
                             query->process);
    return STATUS_OK;
}

/* Sets `profile`, which the caller destroys whatever the status, and the time that it spans. */
static enum status read_range(struct answer *answer, bool keeps_blocks, struct profile **profile,
                              struct period_text *period)
{
    const struct query *query = answer->query;
    SCOPED(listing_clear) struct listing listing = {0};
    int32_t pid;
    enum status status = answer_list(answer, query->since, query->until, &listing, &pid);
    if (status != STATUS_OK)
        return status;

    SCOPED(array_free) struct store_entry *used = NULL;
    *profile = windows_read_noting(query->directory, listing.entries, pid, !keeps_blocks, &used,
                                   query->warner);
    struct extent extent = {0};
    extent_add(&extent, used, NULL);
    *period = moment_show_period(extent.start, extent.end);
    if (arrlenu((*profile)->samples) == 0)
        return answer_refuse(answer, STATUS_NOT_FOUND,
                             "no samples were recorded in this range%s%s; choose a wider one",
                             query->process ? " for " : "", query->process ? query->process : "");
    if (!profile_filter(*profile, &query->view, &answer->error))
        return STATUS_NOT_FOUND;
    if (arrlenu((*profile)->samples) == 0)
        return answer_refuse(answer, STATUS_NOT_FOUND,
                             "no samples in this range are of %s threads; try the mode 'wall'",
                             query->view.mode == VIEW_CPU ? "running" : "waiting");
    return STATUS_OK;
}

enum status answer_flamegraph(struct answer *answer)
{
    OWNED(profile) *profile = NULL;
    struct period_text period;
    enum status status = read_range(answer, false, &profile, &period);
    if (status != STATUS_OK)
        return status;
    OWNED(view) *view = view_create(profile, &answer->query->view, &answer->error);
    if (!view)
        return STATUS_BAD_REQUEST;
    struct flamegraph_options style = flamegraph_defaults;
    style.width = answer->query->width;
    style.when = period.text;
    flamegraph_write(answer->body, view, &style);
    return STATUS_OK;
}

enum status answer_profile(struct answer *answer)
{
    OWNED(profile) *profile = NULL;
    struct period_text period;
    enum status status = read_range(answer, true, &profile, &period);
    if (status != STATUS_OK)
        return status;
    struct error cause;
    if (!pprof_check_readable(profile, &cause))
        return answer_refuse(
            answer, STATUS_BAD_REQUEST,
            "stacktap could not read this profile back: %s; choose a shorter range", cause.message);
    pprof_write(answer->body, profile);
    return STATUS_OK;
}
