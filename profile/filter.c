#include "profile/filter.h"

#include "profile/pattern.h"

/* Flags as profile/pattern.h gives them; NULL where the option was not given. */
struct filter {
    const struct profile *profile;
    enum view_mode mode;
    bool *threads, *focused, *ignored;
};

typedef __typeof__(pattern_find_threads) finder;

static void filter_clear(struct filter *filter)
{
    free(filter->threads);
    free(filter->focused);
    free(filter->ignored);
}

static bool select_by(const char *option, const char *text, finder *find,
                      const struct profile *profile, bool **flags, struct error *error)
{
    return !text || (*flags = find(text, profile, error)) || error_wrap(error, "%s", option);
}

static bool calls_any(const struct profile *profile, uint32_t stack_id, const bool *functions)
{
    struct profile_stack stack = profile_stack(profile, stack_id);
    for (size_t i = 0; i < stack.depth; i++) {
        struct profile_lines lines = profile_lines(profile, stack.locations[i]);
        for (size_t j = 0; j < lines.count; j++)
            if (functions[lines.lines[j].function])
                return true;
    }
    return false;
}

static bool keeps(void *context, struct profile_sample *sample)
{
    const struct filter *filter = context;
    uint32_t stack = filter->mode == VIEW_BLAME
                         ? filter->profile->blames[sample->labels.blame].stack
                         : sample->stack;
    return view_mode_keeps(filter->mode, &sample->labels) &&
           (!filter->threads || filter->threads[sample->labels.thread]) &&
           (!filter->focused || calls_any(filter->profile, stack, filter->focused)) &&
           !(filter->ignored && calls_any(filter->profile, stack, filter->ignored));
}

bool profile_filter(struct profile *profile, const struct view_options *options,
                    struct error *error)
{
    if (options->mode == VIEW_WALL && !options->thread && !options->focus && !options->ignore)
        return true;
    if (options->mode != VIEW_WALL && profile->event == EVENT_FAULTS)
        return error_set(error, "--mode divides time, and this input counts page faults");
    if (options->mode != VIEW_WALL && view_lacks_labels(profile))
        return error_set(error, "--mode needs thread states, which this input lacks (folded text "
                                "has none); give --mode when recording");
    if ((options->mode == VIEW_QUEUED || options->mode == VIEW_BLAME) && !profile->has_queued &&
        profile->samples)
        return error_set(
            error, "--mode %s needs %s, which other tools and format 1 did not keep; record again",
            view_mode_name(options->mode),
            options->mode == VIEW_QUEUED ? "queued time" : "the holders of locks");
    if (options->thread && view_lacks_labels(profile))
        return error_set(error, "--thread needs thread names, which this input lacks; if its "
                                "stacks start with them, use --focus");

    SCOPED(filter_clear) struct filter filter = {.profile = profile, .mode = options->mode};
    if (!select_by("--thread", options->thread, pattern_find_threads, profile, &filter.threads,
                   error) ||
        !select_by("--focus", options->focus, pattern_find_functions, profile, &filter.focused,
                   error) ||
        !select_by("--ignore", options->ignore, pattern_find_functions, profile, &filter.ignored,
                   error))
        return false;
    profile_rewrite_samples(profile, keeps, &filter);
    profile->lacks_states |= options->mode != VIEW_WALL;
    return true;
}

static bool occurs(const char *text, finder *find, const struct profile *profile)
{
    struct error unused;
    SCOPED(pointer_free) bool *flags = find(text, profile, &unused);
    return flags != NULL;
}

/* Clears a pattern that matches only in the other profile, and says whether it did. */
static bool clear_if_only_in_other(const char **text, finder *find, const struct profile *profile,
                                   const struct profile *other)
{
    if (!*text || occurs(*text, find, profile) || !occurs(*text, find, other))
        return false;
    *text = NULL;
    return true;
}

static bool drop(void *context, struct profile_sample *sample)
{
    (void)context;
    (void)sample;
    return false;
}

bool filter_pair(struct profile *const profiles[2], char *const names[2],
                 const struct view_options *options, struct error *error)
{
    struct view_options own[2] = {*options, *options};
    bool keeps_none[2];
    for (int i = 0; i < 2; i++) {
        const struct profile *profile = profiles[i], *other = profiles[1 - i];
        clear_if_only_in_other(&own[i].ignore, pattern_find_functions, profile, other);
        keeps_none[i] =
            clear_if_only_in_other(&own[i].focus, pattern_find_functions, profile, other);
        if (!view_lacks_labels(profile))
            keeps_none[i] |=
                clear_if_only_in_other(&own[i].thread, pattern_find_threads, profile, other);
    }
    for (int i = 0; i < 2; i++) {
        if (!profile_filter(profiles[i], &own[i], error))
            return error_wrap(error, "%s", names[i]);
        if (keeps_none[i])
            profile_rewrite_samples(profiles[i], drop, NULL);
    }
    return true;
}
