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
static struct view *narrow(struct profile *profile, struct view_options options,
                           enum view_mode mode)
{
    struct error unmatched;
    bool matches =
        profile_filter(profile, &(struct view_options){.mode = mode, .thread = options.thread},
                       &unmatched) &&
        profile_filter(profile, &(struct view_options){.mode = mode, .focus = options.focus},
                       &unmatched);
    profile_filter(profile, &(struct view_options){.mode = mode, .ignore = options.ignore},
                   &unmatched);
    profile_rewrite_samples(profile, keep_if, &matches);
    options.mode = mode;
    return view_create(profile, &options, &unmatched);
}

static struct profile *borrow_lock_waits(const struct profile *profile)
{
    struct profile *waits = NEW(struct profile);
    *waits = *profile;
    waits->samples = NULL;
    waits->sample_index = (struct id_index){0};
    waits->timeline = (struct timeline){0};
    array_each(sample, profile->samples)
        if (view_mode_keeps(VIEW_BLAME, &sample->labels))
            profile_add_sample(waits, *sample);
    return waits;
}

static void window_clear(struct window *window)
{
    view_release(&window->view);
    view_release(&window->blame_view);
    SCOPED(array_free)
    __attribute__((unused)) struct profile_sample *own = profile_take_samples(window->lock_waits);
    free(window->lock_waits);
    profile_destroy(window->profile);
}

static void drop_oldest(struct history *history)
{
    window_clear(&history->windows[0]);
    arrdel(history->windows, 0);
}

void history_add(struct history *history, struct profile *profile)
{
    struct window window = {.profile = profile, .lock_waits = borrow_lock_waits(profile)};
    window.view = narrow(profile, history->options, VIEW_WALL);
    window.blame_view = narrow(window.lock_waits, history->options, VIEW_BLAME);
    if (!window.view || !window.blame_view) {
        window_clear(&window);
        return;
    }
    arrput(history->windows, window);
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
