#include "report/top/history.h"

#include "base/array.h"
#include "profile/filter.h"

/* Also clears the block, so that a thread's samples with the same stack merge into one. */
static bool keep_if(void *context, struct profile_sample *sample)
{
    sample->labels.block = 0;
    return *(const bool *)context;
}

/* Applies the patterns one by one and ignores errors: one that matches nothing in this window may
 * match in the next. */
static void narrow(struct profile *profile, const struct view_options *options)
{
    struct error unmatched;
    bool matches =
        profile_filter(profile, &(struct view_options){.thread = options->thread}, &unmatched) &&
        profile_filter(profile, &(struct view_options){.focus = options->focus}, &unmatched);
    profile_filter(profile, &(struct view_options){.ignore = options->ignore}, &unmatched);
    profile_rewrite_samples(profile, keep_if, &matches);
}

static void drop_oldest(struct history *history)
{
    view_destroy(history->windows[0].view);
    profile_destroy(history->windows[0].profile);
    arrdel(history->windows, 0);
}

void history_add(struct history *history, struct profile *profile)
{
    narrow(profile, &history->options);
    struct error error;
    struct view *view = view_create(profile, &history->options, &error);
    if (!view) {
        profile_destroy(profile);
        return;
    }
    arrput(history->windows, ((struct window){profile, view}));
    /* To the nearest window, since their lengths vary a little. */
    while (arrlenu(history->windows) > 1 &&
           history_duration(history) - history->windows[0].profile->duration / 2 > history->span)
        drop_oldest(history);
}

int64_t history_duration(const struct history *history)
{
    int64_t duration = 0;
    array_each(window, history->windows)
        duration += window->profile->duration;
    return duration;
}

void history_clear(struct history *history)
{
    while (arrlenu(history->windows))
        drop_oldest(history);
    arrfree(history->windows);
}
