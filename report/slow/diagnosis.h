/* Why a process was slow, in up to three sentences. A healthy one gets none. */
#pragma once

#include "profile/view.h"

struct finding {
    const char *kind;  /* "lock", "starved" and so on */
    char *text, *next; /* the sentence and the command to run next, both clean */
    double severity;   /* about how many threads' time it costs */
};

/* Does the work of profile_filter(), and sets `findings` to an array, worst first. They are about
 * the samples that are kept, but are judged before the mode has dropped any state. `input` tells
 * `stacktap report` to read the profile, and is quoted for a shell; or is NULL if it is not saved.
 */
bool diagnosis_filter(struct profile *profile, const struct view_options *options,
                      const char *input, struct finding **findings, struct error *error);

/* Its two halves. Between them, the profile still has the samples of every state. */
bool diagnosis_start_filter(struct profile *profile, const struct view_options *options,
                            const char *input, struct finding **findings, struct error *error);
bool diagnosis_end_filter(struct profile *profile, const struct view_options *options,
                          struct error *error);

void diagnosis_free(struct finding **findings);
