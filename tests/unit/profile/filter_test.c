#include "profile/filter.h"

#include "base/array.h"
#include "tests/harness/ordered_profiles.h"
#include "tests/harness/profiles.h"
#include "tests/harness/test.h"

#define HELD                                                                   \
    "7 2000-3000 waiting main;put for cache_lock of writer waiting file root " \
    "run;put;audit;flush\n"
#define UNKNOWN "8 3000-4000 waiting run;put for 0x10\n"

static const struct {
    struct view_options options;
    const char *runs;
} filters[] = {
    {{VIEW_QUEUED, .thread = NULL}, "7 1000-2000 queued main;parse\n"},
    {{VIEW_CPU, .thread = "app"}, "7 0-1000 running main;parse\n7 3000-4000 running main;parse\n"},
    {{VIEW_RUNNABLE, .focus = "parse"},
     "7 0-1000 running main;parse\n7 1000-2000 queued main;parse\n7 3000-4000 running "
     "main;parse\n"},
    {{VIEW_WAIT, .ignore = "main"}, "8 0-2000 waiting run;idle\n" UNKNOWN},
    {{VIEW_BLAME, .thread = NULL}, HELD UNKNOWN},
    {{VIEW_BLAME, .focus = "flush"}, HELD},
    {{VIEW_BLAME, .ignore = "flush"}, UNKNOWN},
    {{VIEW_BLAME, .thread = "app"}, HELD},
};

TEST(filters_keep_the_times_of_the_samples_that_remain)
{
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        OWNED(profile) *profile = ordered_profile_example();
        struct error error;
        ck_assert_msg(profile_filter(profile, &filters[i].options, &error), "%s", error.message);
        ck_assert_str_eq(ordered_profile_describe(profile), filters[i].runs);
        ck_assert(profile->lacks_states);
    }
}

static void assert_refused(struct profile *profile, struct view_options options, const char *cause)
{
    struct error error;
    ck_assert(!profile_filter(profile, &options, &error));
    assert_contains(error.message, cause);
}

TEST(filter_that_the_profile_cannot_serve_is_refused)
{
    OWNED(profile) *old = profiles_example();
    assert_refused(old, (struct view_options){.mode = VIEW_QUEUED}, "needs queued time");
    assert_refused(old, (struct view_options){.mode = VIEW_BLAME}, "needs the holders of locks");
    OWNED(profile) *profile = ordered_profile_example();
    assert_refused(profile, (struct view_options){VIEW_BLAME, .focus = "parse"},
                   "no function matches");
    assert_refused(profile, (struct view_options){.focus = "flush"}, "no function matches");
    profile->event = EVENT_FAULTS;
    assert_refused(profile, (struct view_options){.mode = VIEW_CPU}, "counts page faults");
}
