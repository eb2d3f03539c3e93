/* The daemon's targets, and which processes are sampled for each. A target's position is its group
 * in the sampler. */
#pragma once

#include "sampler/sampler.h"
#include "target/live/selector.h"

struct target_set;

/* All but `words` and `selectors` must outlive the set. */
struct target_set_options {
    const char **words; /* array of names and PIDs; those with one name are one target */
    const struct selector *selectors; /* array: one more target each */
    const uid_t *users;               /* array: only their processes match; NULL for anyone's */
    bool with_children;
    const struct warner *log, *warner;
};

/* Fails if a PID is not running, or a selector is ambiguous. */
struct target_set *target_set_create(const struct target_set_options *options, struct error *error);
void target_set_destroy(struct target_set *set);
DECLARE_OWNED(target_set);

size_t target_set_size(const struct target_set *set);
const char *target_set_name(const struct target_set *set, size_t target);

/* Hands the sampler the processes that were given by PID. Fails if one cannot be sampled. */
bool target_set_add_pids(struct target_set *set, struct sampler *sampler, struct error *error);

/* Looks for the names and selectors, which the sampler need not stop for. */
void target_set_search(struct target_set *set);

/* Brings the stopped sampler into line with the last search. */
void target_set_apply(struct target_set *set, struct sampler *sampler);

/* Whether, since the last call, new processes have taken the place of all that it had. */
bool target_set_take_restart(struct target_set *set, size_t target);

/* NULL unless the process was sampled at the last target_set_apply(), or shortly before. */
const char *target_set_name_of(const struct target_set *set, pid_t pid);

/* No process is left, and there is nothing to wait for. */
bool target_set_is_over(const struct target_set *set);
