/* --system, --cgroup, --unit, --container and --port. */
#pragma once

#include <argp.h>

#include "sampler/sampler.h"
#include "target/live/selector.h"

/* An argp child whose input is the address of an array of selectors, which the caller frees. */
extern const struct argp selector_options_argp;

#define SELECTOR_OPTIONS_HEADING "More targets (may be repeated):"
#define SELECTOR_OPTIONS_NAMES "--system, --unit, --container, --cgroup or --port"

/* For ARGP_KEY_END: sets the options that the selectors call for, or exits with a usage error. */
void selector_options_apply(struct argp_state *state, const struct selector *selectors,
                            struct sampler_options *sampler);
