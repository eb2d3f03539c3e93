/* Adds many processes to a sampler, with one warning for all that are left out and one for all that
 * can be sampled only in part. Start with a zeroed one. */
#pragma once

#include "sampler/sampler.h"

struct repeated_warning {
    size_t count;
    char *example;
};

struct admission {
    struct repeated_warning left_out, limited;
    bool is_example_alive; /* of those left out: one that has merely exited names no remedy */
};

/* sampler_add_to_group(), but what it has to say is kept. A failure is not counted. */
bool admission_add(struct admission *admission, struct sampler *sampler, size_t group, pid_t pid,
                   struct error *error);

void admission_leave_out(struct admission *admission, pid_t pid, const struct error *why);

/* For when no process was added: sets `error` to why not. */
void admission_explain_failure(const struct admission *admission, struct error *error);

/* Says what was kept, and frees it. */
void admission_finish(struct admission *admission, const struct warner *warner);
