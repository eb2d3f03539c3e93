/* Keeps a sampler's processes in line with what a scanner finds, as they come, go and change. */
#pragma once

#include "sampler/admission.h"
#include "target/live/process_scanner.h"

/* Set the first four fields, and zero the rest. */
struct follower {
    struct process_scanner scanner;
    bool has_one_group; /* else a selector's position is its group in the sampler */
    bool with_children; /* descendants of a match stay, whatever they match */
    pid_t *given;       /* array, sorted, which it owns: sampled whatever they match */

    struct process_match *matched; /* array, by PID: the matches that were last applied */
    pid_t *refused;                /* array, sorted: those of them that cannot be sampled */
    unsigned long rounds;
};

void follower_clear(struct follower *follower);

/* Call it once, before any process is added to the sampler. */
void follower_prepare(const struct follower *follower, struct sampler *sampler);

/* Brings the stopped sampler into line with the last scan. `admissions` has one for each group. A
 * process is noted there only when it is first refused. */
void follower_apply(struct follower *follower, struct sampler *sampler,
                    struct admission *admissions);

/* Whether some match of this selector cannot be sampled. */
bool follower_is_refused(const struct follower *follower, size_t selector);
