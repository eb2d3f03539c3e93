/* /flamegraph.svg and /profile.pb.gz: the windows of a range of time, merged. */
#include "flamegraph/flamegraph.h"
#include "profile/filter.h"
#include "profile/formats/pprof.h"
#include "report/slow/insights.h"
#include "server/handlers/reading.h"

/* Reads and filters. Unless `insights` is NULL it is for a picture, which needs no blocks. */
static enum status read_range(struct response *response, struct reading *reading,
                              struct flamegraph_insights *insights)
{
    const struct query *query = response->query;
    struct store_range range = {query->since, query->until, NULL};
    enum status status = reading_load(reading, response, &range, NULL, !insights);
    if (status != STATUS_OK)
        return status;
    SCOPED(diagnosis_free) struct finding *findings = NULL;
    if (insights ? !insights_filter(reading->profile, &query->view, NULL, &findings, insights,
                                    &response->error)
                 : !profile_filter(reading->profile, &query->view, &response->error))
        return STATUS_NOT_FOUND;
    if (!reading->profile->samples)
        return response_refuse(response, STATUS_NOT_FOUND,
                               "no samples in this range are of %s threads; try the mode 'wall'",
                               view_mode_description(query->view.mode));
    return STATUS_OK;
}

enum status handle_flamegraph(struct response *response)
{
    SCOPED(reading_clear) struct reading reading = {0};
    SCOPED(insights_clear) struct flamegraph_insights insights = {0};
    enum status status = read_range(response, &reading, &insights);
    if (status != STATUS_OK)
        return status;
    OWNED(view) *view = view_create(reading.profile, &response->query->view, &response->error);
    if (!view)
        return STATUS_BAD_REQUEST;
    struct flamegraph_options style = reading_style(response->query, reading.damaged, &insights);
    style.when = reading.period.text;
    flamegraph_write(response->body, view, &style);
    return STATUS_OK;
}

enum status handle_profile(struct response *response)
{
    SCOPED(reading_clear) struct reading reading = {0};
    enum status status = read_range(response, &reading, NULL);
    if (status != STATUS_OK)
        return status;
    struct error cause;
    if (!pprof_check_readable(reading.profile, &cause))
        return response_refuse(
            response, STATUS_BAD_REQUEST,
            "stacktap could not read this profile back: %s; choose a shorter range", cause.message);
    pprof_write(response->body, reading.profile, NULL);
    return STATUS_OK;
}
