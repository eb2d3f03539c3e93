#include "profile/formats/ordered_export.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "profile/time_order.h"

/* A timeline with fewer grains than this would show no order. */
enum { FEWEST_GRAINS = 16 };

struct view_stack ordered_export_stack(const struct ordered_export *export, size_t position)
{
    const struct view *view = export->view;
    struct view_stack stack = view_stack(view, view->sample_stacks[export->runs[position].sample]);
    stack.depth = MIN(stack.depth, export->depth);
    return stack;
}

static bool fits(const struct ordered_export *export, ordered_export_measure *measure)
{
    size_t size = 0;
    for (size_t i = 0; i < arrlenu(export->runs); i++) {
        size += measure(export, i);
        if (size > (size_t)ORDERED_EXPORT_LIMIT_MIB << 20)
            return false;
    }
    return true;
}

/* Gives the new grain. */
static int64_t coarsen(struct ordered_export *export, int64_t grain)
{
    struct profile copy = *export->view->source;
    copy.timeline = (struct timeline){.grain = grain, .runs = export->runs};
    timeline_coarsen(&copy.timeline);
    export->runs = time_order_runs(&copy);
    grain = copy.timeline.grain;
    timeline_clear(&copy.timeline);
    return grain;
}

struct ordered_export ordered_export_fit(const struct view *view, ordered_export_measure *measure,
                                         const struct warner *warner)
{
    const struct profile *profile = view->source;
    size_t deepest = 0;
    for (uint32_t id = 0; id < interner_count(&view->stacks); id++)
        deepest = MAX(deepest, view_stack(view, id).depth);
    struct ordered_export export = {view, time_order_runs(profile), deepest};
    int64_t grain = profile->timeline.grain;
    while (grain <= profile->duration / FEWEST_GRAINS / 2 && !fits(&export, measure))
        grain = coarsen(&export, grain);
    while (export.depth > 1 && !fits(&export, measure))
        export.depth /= 2;

    if (grain > profile->timeline.grain)
        warner_say(warner,
                   "times are rounded to %s, to keep the export under %d MiB; convert a "
                   "part with --since, --until or --thread for more detail",
                   duration_show(grain).text, ORDERED_EXPORT_LIMIT_MIB);
    if (export.depth < deepest)
        warner_say(warner, "stacks end %zu frames from their root, to keep the export under %d MiB",
                   export.depth, ORDERED_EXPORT_LIMIT_MIB);
    return export;
}

void ordered_export_clear(struct ordered_export *export)
{
    arrfree(export->runs);
}
