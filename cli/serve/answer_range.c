/* /flamegraph.svg and /profile.pb.gz: the windows of a range of time, merged. */
#include "base/array.h"
#include "cli/cli.h"
#include "cli/serve/answers.h"
#include "flamegraph/flamegraph.h"
#include "profile/filter.h"
#include "profile/formats/pprof.h"
#include "profile/pattern.h"
#include "profile/store/windows.h"

static bool pattern_is_valid(const char *text, struct error *error)
{
    OWNED(pattern) *pattern = pattern_create(text, error);
    return pattern || error_wrap(error, "focus");
}

/* Sets `profile`, which the caller destroys whatever the status. */
static enum status read_range(struct answer *answer, struct profile **profile)
{
    const struct query *query = answer->query;
    if (query->view.focus && !pattern_is_valid(query->view.focus, &answer->error))
        return STATUS_BAD_REQUEST;
    SCOPED(listing_clear) struct listing listing = {0};
    struct store_range range = {.since = query->since, .until = query->until};
    if (!listing_read(&listing, query->directory, &range, &answer->error))
        return STATUS_FAILED;
    int32_t pid;
    if (!query_choose_process(query, &listing, &pid, &answer->error))
        return STATUS_NOT_FOUND;

    *profile = windows_read(query->directory, listing.entries, pid, &cli_warner);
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
    enum status status = read_range(answer, &profile);
    if (status != STATUS_OK)
        return status;
    OWNED(view) *view = view_create(profile, &answer->query->view, &answer->error);
    if (!view)
        return STATUS_BAD_REQUEST;
    struct flamegraph_options style = flamegraph_defaults;
    style.width = answer->query->width;
    flamegraph_write(answer->body, view, &style);
    return STATUS_OK;
}

enum status answer_profile(struct answer *answer)
{
    OWNED(profile) *profile = NULL;
    enum status status = read_range(answer, &profile);
    if (status == STATUS_OK)
        pprof_write(answer->body, profile);
    return status;
}
