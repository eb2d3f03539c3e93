/* The daemon's targets, and which processes are sampled for each. A target's position is its group
 * in the sampler. */
#pragma once

#include "sampler/sampler.h"

struct roster;

/* `words` is an array of names and PIDs; a PID must be running. Those with one name are one target.
 * A name matches only processes of `users`, an array, unless that is NULL. It, the log and the
 * warner must outlive the roster. */
struct roster *roster_create(const char **words, const uid_t *users, bool with_children,
                             const struct warner *log, const struct warner *warner,
                             struct error *error);
void roster_destroy(struct roster *roster);
DECLARE_OWNED(roster);

size_t roster_size(const struct roster *roster);
const char *roster_name(const struct roster *roster, size_t target);

/* Hands the sampler the processes that were given by PID. Fails if one cannot be sampled. */
bool roster_add_pids(struct roster *roster, struct sampler *sampler, struct error *error);

/* Looks for the names, which the sampler need not stop for. */
void roster_search(struct roster *roster);

/* Brings the stopped sampler into line with the last search. */
void roster_apply(struct roster *roster, struct sampler *sampler);

/* These two are as of the last roster_apply(). The name is NULL unless the process is sampled, or
 * was a moment ago. */
const char *roster_name_of(const struct roster *roster, pid_t pid);
bool roster_is_over(const struct roster *roster); /* there is no name to wait for, and no process */
