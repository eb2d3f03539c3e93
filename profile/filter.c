#include "profile/filter.h"

#include "base/array.h"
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

static bool *find_holders_functions(const char *text, const struct profile *profile,
                                    struct error *error)
{
    SCOPED(array_free) struct profile_sample *samples = NULL;
    array_each(sample, profile->samples)
        arrput(samples, profile_blamed_sample(profile, *sample));
    struct profile blamed = *profile;
    blamed.samples = samples;
    return pattern_find_functions(text, &blamed, error);
}

static finder *function_finder(enum view_mode mode)
{
    return mode == VIEW_BLAME ? find_holders_functions : pattern_find_functions;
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
    if (options->mode == VIEW_QUEUED && !profile->has_queued && profile->kernel_lacked_queued)
        return error_set(error, "--mode queued needs queued time, which the recording's kernel did "
                                "not count; use --mode runnable");
    if ((options->mode == VIEW_QUEUED || options->mode == VIEW_BLAME) &&
        !profile_is_detailed(profile) && profile->samples)
        return error_set(
            error, "--mode %s needs %s, which other tools and format 1 did not keep; record again",
            view_mode_name(options->mode),
            options->mode == VIEW_QUEUED ? "queued time" : "the holders of locks");
    if (options->thread && view_lacks_labels(profile))
        return error_set(error, "--thread needs thread names, which this input lacks; if its "
                                "stacks start with them, use --focus");

    SCOPED(filter_clear) struct filter filter = {.profile = profile, .mode = options->mode};
    finder *find = function_finder(options->mode);
    if (!select_by("--thread", options->thread, pattern_find_threads, profile, &filter.threads,
                   error) ||
        !select_by("--focus", options->focus, find, profile, &filter.focused, error) ||
        !select_by("--ignore", options->ignore, find, profile, &filter.ignored, error))
        return false;
    profile_rewrite_samples(profile, keeps, &filter);
    profile->lacks_states |= options->mode != VIEW_WALL;
    profile->lacks_stacks |= options->thread || options->focus || options->ignore;
    return true;
}

static bool occurs(const char *text, finder *find, const struct profile *profile)
{
    struct error unused;
    SCOPED(pointer_free) bool *flags = find(text, profile, &unused);
    return flags != NULL;
}

/* Clears a pattern that matches only in other profiles, and says whether it did. */
static bool clear_if_only_in_others(const char **text, finder *find, const struct profile *profile,
                                    struct profile *const *all, size_t count)
{
    if (!*text || occurs(*text, find, profile))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (occurs(*text, find, all[i])) {
            *text = NULL;
            return true;
        }
    }
    return false;
}

static bool drop(void *context, struct profile_sample *sample)
{
    (void)context;
    (void)sample;
    return false;
}

bool filter_compared(struct profile *const *profiles, char *const *names, size_t count,
                     const struct view_options *options, struct error *error)
{
    SCOPED(pointer_free) struct view_options *own = memory_allocate(count, sizeof *own);
    SCOPED(pointer_free) bool *keeps_none = memory_allocate(count, sizeof *keeps_none);
    finder *find = function_finder(options->mode);
    for (size_t i = 0; i < count; i++) {
        const struct profile *profile = profiles[i];
        own[i] = *options;
        clear_if_only_in_others(&own[i].ignore, find, profile, profiles, count);
        keeps_none[i] = clear_if_only_in_others(&own[i].focus, find, profile, profiles, count);
        if (!view_lacks_labels(profile))
            keeps_none[i] |= clear_if_only_in_others(&own[i].thread, pattern_find_threads, profile,
                                                     profiles, count);
    }
    for (size_t i = 0; i < count; i++) {
        if (!profile_filter(profiles[i], &own[i], error))
            return error_wrap(error, "%s", names[i]);
        if (keeps_none[i])
            profile_rewrite_samples(profiles[i], drop, NULL);
    }
    return true;
}

bool filter_pair(struct profile *const profiles[2], char *const names[2],
                 const struct view_options *options, struct error *error)
{
    return filter_compared(profiles, names, 2, options, error);
}
