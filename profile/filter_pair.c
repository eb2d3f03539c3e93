#include "profile/filter_pair.h"

#include "profile/filter.h"
#include "profile/pattern.h"

typedef __typeof__(pattern_find_threads) finder;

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
