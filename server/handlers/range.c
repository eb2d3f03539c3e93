/* /flamegraph.svg and /profile.pb.gz: the windows of a range of time, merged. */
#include "flamegraph/flamegraph.h"
#include "profile/filter.h"
#include "profile/formats/pprof.h"
#include "report/slow/insights.h"
#include "server/handlers/loaded_range.h"

/* Reads and filters. Unless `insights` is NULL it is for a picture, which needs no blocks. */
static enum status read_range(struct response *response, struct loaded_range *loaded,
                              struct flamegraph_insights *insights)
{
    const struct query *query = response->query;
    struct store_range range = {query->since, query->until, NULL};
    enum status status = loaded_range_read(loaded, response, &range, NULL, !insights);
    if (status != STATUS_OK)
        return status;
    SCOPED(diagnosis_free) struct finding *findings = NULL;
    if (insights ? !insights_filter(loaded->profile, &query->view, NULL, &findings, insights,
                                    &response->error)
                 : !profile_filter(loaded->profile, &query->view, &response->error))
        return STATUS_NOT_FOUND;
    if (!loaded->profile->samples)
        return response_refuse(response, STATUS_NOT_FOUND,
                               "no samples in this range are of %s threads; try the mode 'wall'",
                               view_mode_description(query->view.mode));
    return STATUS_OK;
}

enum status handle_flamegraph(struct response *response)
{
    SCOPED(loaded_range_clear) struct loaded_range loaded = {0};
    SCOPED(insights_clear) struct flamegraph_insights insights = {0};
    enum status status = read_range(response, &loaded, &insights);
    if (status != STATUS_OK)
        return status;
    OWNED(view) *view = view_create(loaded.profile, &response->query->view, &response->error);
    if (!view)
        return STATUS_BAD_REQUEST;
    struct flamegraph_options style =
        loaded_range_style(response->query, loaded.damaged, &insights);
    style.when = loaded.period.text;
    flamegraph_write(response->body, view, &style);
    return STATUS_OK;
}

enum status handle_profile(struct response *response)
{
    SCOPED(loaded_range_clear) struct loaded_range loaded = {0};
    enum status status = read_range(response, &loaded, NULL);
    if (status != STATUS_OK)
        return status;
    struct error cause;
    if (!pprof_check_readable(loaded.profile, &cause))
        return response_refuse(
            response, STATUS_BAD_REQUEST,
            "stacktap could not read this profile back: %s; choose a shorter range", cause.message);
    pprof_write(response->body, loaded.profile, NULL);
    return STATUS_OK;
}
