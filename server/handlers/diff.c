/* /diff.svg and /diff: two ranges of time, compared as `stacktap diff` does. */
#include "base/array.h"
#include "flamegraph/flamegraph.h"
#include "profile/filter.h"
#include "report/diff_report.h"
#include "report/printer.h"
#include "report/slow/insights.h"
#include "server/handlers/loaded_range.h"

/* Each pair is BEFORE's and AFTER's. */
struct sides {
    struct loaded_range ranges[2];
    struct profile **profiles; /* array, borrowed from those */
    struct view *views[2];
    struct view_runs runs[2];
    char *names[2]; /* borrowed */
    size_t damaged; /* windows, on both sides */
};

static void sides_clear(struct sides *sides)
{
    for (int side = BEFORE; side <= AFTER; side++) {
        view_release(&sides->views[side]);
        loaded_range_clear(&sides->ranges[side]);
    }
    arrfree(sides->profiles);
}

static enum status read_sides(struct response *response, struct sides *sides, bool keeps_blocks)
{
    char *const words[] = {[BEFORE] = (char[]){"before"}, [AFTER] = (char[]){"after"}};
    const struct query *query = response->query;
    if (!query->has_comparison)
        return response_refuse(response, STATUS_BAD_REQUEST,
                               "give two ranges, as in before=2h..1h&after=1h..");
    for (int side = BEFORE; side <= AFTER; side++) {
        struct loaded_range *loaded = &sides->ranges[side];
        enum status status = loaded_range_read(loaded, response, &query->compared[side],
                                               &query->compared[!side], keeps_blocks);
        if (status != STATUS_OK) {
            (void)error_wrap(&response->error, "%s", words[side]);
            return status;
        }
        arrput(sides->profiles, loaded->profile);
        sides->names[side] = loaded->period.text;
        sides->damaged += loaded->damaged;
    }
    if (!filter_pair(sides->profiles, words, &query->view, &response->error))
        return STATUS_NOT_FOUND;
    struct view_options options = query->view;
    options.compared = sides->profiles;
    for (int side = BEFORE; side <= AFTER; side++) {
        sides->views[side] = view_create(sides->profiles[side], &options, &response->error);
        if (!sides->views[side])
            return STATUS_BAD_REQUEST;
        sides->runs[side] = (struct view_runs){(const struct view *const *)&sides->views[side], 1};
    }
    return STATUS_OK;
}

enum status handle_diff_picture(struct response *response)
{
    SCOPED(sides_clear) struct sides sides = {0};
    enum status status = read_sides(response, &sides, false);
    if (status != STATUS_OK)
        return status;
    SCOPED(insights_clear) struct flamegraph_insights insights = {0};
    struct flamegraph_options style = loaded_range_style(response->query, sides.damaged, &insights);
    const struct profile *after = sides.ranges[AFTER].profile;
    SCOPED(pointer_free)
    char *title = memory_format("Changes in %s", profile_string(after, after->command));
    SCOPED(pointer_free)
    char *subtitle =
        memory_format("Before: %s · After: %s", sides.names[BEFORE], sides.names[AFTER]);
    style.title = title;
    style.subtitle = subtitle;
    flamegraph_write_diff(response->body, sides.runs, sides.names, style);
    return STATUS_OK;
}

enum status handle_diff_table(struct response *response)
{
    SCOPED(sides_clear) struct sides sides = {0};
    enum status status = read_sides(response, &sides, true);
    if (status != STATUS_OK)
        return status;
    SCOPED(comparison_clear)
    struct comparison comparison = comparison_of_runs(sides.runs[BEFORE], sides.runs[AFTER]);
    SCOPED(pointer_free)
    char *warning = loaded_range_warning(sides.damaged);
    comparison.warning = warning;
    if (response->query->wants_json)
        diff_report_json(response->body, &comparison, 0);
    else
        diff_report_text(response->body, &comparison, sides.names, PRINTER_DEFAULT_MIN);
    return STATUS_OK;
}
