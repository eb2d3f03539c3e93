/* Follows the descendants of some processes, also those that are orphaned before they are seen.
 *
 * A subreaper would keep orphans in sight, but would change the parent that they see. So an orphan
 * is recognised by its ties to the family (see kinship.h), and by elimination. The *outsiders* that
 * have such ties too are watched. A fork causes page faults, which show in the parent's counters,
 * as do those of a child that it reaps. If the counters of every outsider that could have handed
 * down the orphan's ties have stood still, it is the family's. */
#pragma once

#include <stddef.h>

#include "target/live/new_tasks.h"

struct family;

struct family_member {
    pid_t pid;
    size_t label;    /* that of its root */
    bool is_doubted; /* an orphan that may as well be an outsider's, and so is no member */
};

struct family *family_create(void);
void family_destroy(struct family *family);

/* A root, or a descendant that was found in another way. */
void family_add(struct family *family, pid_t pid, size_t label, bool is_root);
void family_remove(struct family *family, pid_t pid);

/* If there are new roots, reads every process once. Call it before the first look, and before any
 * root can start a process that should count. */
void family_prepare(struct family *family);

/* After each new_tasks_look(): gives those that have joined since the last call, parents first, as
 * an array that the caller frees. */
struct family_member *family_look(struct family *family, const struct new_tasks *tasks);
