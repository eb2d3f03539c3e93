/* The daemon's targets, and which processes are sampled for each. A target's position is its group
 * in the sampler. */
#pragma once

#include "sampler/sampler.h"

struct target_set;

/* `words` is an array of names and PIDs; a PID must be running. Those with one name are one target.
 * A name matches only processes of `users`, an array, unless that is NULL. It, the log and the
 * warner must outlive the set. */
struct target_set *target_set_create(const char **words, const uid_t *users, bool with_children,
                                     const struct warner *log, const struct warner *warner,
                                     struct error *error);
void target_set_destroy(struct target_set *set);
DECLARE_OWNED(target_set);

size_t target_set_size(const struct target_set *set);
const char *target_set_name(const struct target_set *set, size_t target);

/* Hands the sampler the processes that were given by PID. Fails if one cannot be sampled. */
bool target_set_add_pids(struct target_set *set, struct sampler *sampler, struct error *error);

/* Looks for the names, which the sampler need not stop for. */
void target_set_search(struct target_set *set);

/* Brings the stopped sampler into line with the last search. */
void target_set_apply(struct target_set *set, struct sampler *sampler);

/* Whether, since the last call, new processes have taken the place of all that it had. */
bool target_set_take_restart(struct target_set *set, size_t target);

/* NULL unless the process was sampled at the last target_set_apply(), or shortly before. */
const char *target_set_name_of(const struct target_set *set, pid_t pid);

/* No process is left, and there is no name to wait for. */
bool target_set_is_over(const struct target_set *set);
