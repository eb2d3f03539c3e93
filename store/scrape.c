#include "store/scrape.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/merge.h"
#include "store/windows.h"

struct relabelling {
    const struct view_options *view;
    int32_t target; /* from 1 */
};

/* Drops the labels that can take any number of values, since a scraper's database keeps a series
 * for each distinct set. */
static bool relabel(void *context, struct profile_sample *sample)
{
    const struct relabelling *how = context;
    struct labels *labels = &sample->labels;
    sample->weight = round(sample->weight); /* a fraction would be written as a label */
    labels->pid = how->target;
    labels->tid = 0;
    labels->block = 0;
    if (!how->view->threads)
        labels->thread = 0;
    return view_mode_keeps(how->view->mode, labels->state);
}

static struct store_entry *windows_of(const struct store_entry *windows, const char *target)
{
    struct store_entry *own = NULL;
    array_each(window, windows)
        if (strcmp(window->target, target) == 0)
            arrput(own, *window);
    return own;
}

struct profile *scrape_read(const char *directory, const struct store_entry *windows,
                            const char *const *targets, int32_t pid,
                            const struct view_options *view, const struct warner *warner)
{
    struct merge merge = {0};
    int64_t longest = 0;
    for (size_t i = 0; i < arrlenu(targets); i++) {
        SCOPED(array_free) struct store_entry *own = windows_of(windows, targets[i]);
        OWNED(profile) *profile = windows_read(directory, own, pid, false, NULL, warner);
        if (!profile->period)
            continue;
        longest = MAX(longest, profile->duration);
        profile_rewrite_samples(profile, relabel, &(struct relabelling){view, (int32_t)i + 1});
        merge_add(&merge, TAKE(profile));
    }
    struct profile *sum = merge_finish(&merge);
    sum->duration = longest; /* the targets ran side by side */
    return sum;
}
