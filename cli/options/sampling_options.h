/* The options of every command that samples. */
#pragma once

#include <argp.h>

#include "sampler/sampler.h"

struct sampling_options {
    struct sampler_options sampler;
    const char *stats_path;
};

/* 99 Hz, within half a core. */
struct sampling_options sampling_options_default(void);

/* An argp child whose input is a `struct sampling_options` with the command's defaults. */
extern const struct argp sampling_options_argp;

/* The subset that `dump` takes too; its input is a `struct sampler_options`. */
extern const struct argp capture_options_argp;
