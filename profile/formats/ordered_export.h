/* What the formats that show each thread's samples in order share: a timeline made coarse enough,
 * and if need be stacks made shallow enough, for a browser to open the file. */
#pragma once

#include "profile/view.h"

enum { ORDERED_EXPORT_LIMIT_MIB = 64 };

struct ordered_export {
    const struct view *view;
    struct timeline_run *runs; /* array, as time_order_runs() gives it */
    size_t depth;              /* the most frames of a stack that are written, from its root */
};

/* No fewer than the bytes that a format takes for the run at `position`, or than its frames. */
typedef size_t ordered_export_measure(const struct ordered_export *export, size_t position);

/* The view's profile must keep its order. Tells `warner` of any detail that was given up. */
struct ordered_export ordered_export_fit(const struct view *view, ordered_export_measure *measure,
                                         const struct warner *warner);
void ordered_export_clear(struct ordered_export *export);

struct view_stack ordered_export_stack(const struct ordered_export *export, size_t position);

/* Those of the thread itself, even where the view shows the holder of its lock. */
static inline const struct labels *ordered_export_labels(const struct ordered_export *export,
                                                         size_t position)
{
    return &export->view->source->samples[export->runs[position].sample].labels;
}
