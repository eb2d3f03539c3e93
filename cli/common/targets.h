/* The processes that a command line names, for `record`, `top` and `dump`. PIDs and names are
 * looked up once, and selectors are followed. */
#pragma once

#include "sampler/follower.h"

/* Zeroed, but for what the options set. */
struct targets {
    const char **words;         /* array, of PIDs and names */
    bool all;                   /* a name may have several processes */
    struct selector *selectors; /* array */

    pid_t first; /* of the words' processes, or 0 */
    struct follower follower;
    int64_t next_search;
    struct admission late; /* what there is to say of processes that came later */
};

void targets_clear(struct targets *targets);

static inline bool targets_are_empty(const struct targets *targets)
{
    return !targets->words && !targets->selectors;
}

/* Those that there are now, as an array that the caller frees: first the words', then the
 * selectors' by PID. Fails if a word or a selector has none. */
pid_t *targets_list(struct targets *targets, struct error *error);

/* Adds them to a new sampler. With several, those that cannot be sampled are warned of and left
 * out. `with_children` is the sampler's option. */
bool targets_add(struct targets *targets, struct sampler *sampler, bool with_children,
                 struct error *error);

/* When targets_follow() is next due; INT64_MAX if never. */
int64_t targets_next_search(const struct targets *targets);

/* If that is due, looks for processes that have come or changed, and pauses the running sampler to
 * bring it into line. Fails if it cannot be started again. */
bool targets_follow(struct targets *targets, struct sampler *sampler, struct error *error);

/* Warns of the later processes that were left out. */
void targets_finish(struct targets *targets);

/* For titles, where there are selectors: "unit nginx.service, port 80". The caller frees it. */
char *targets_describe(const struct targets *targets);
