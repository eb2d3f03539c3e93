/* Tells the format of a text from its first lines. A log may start with thousands of lines that say
 * nothing, so this reads on until it has seen enough that do. */
#pragma once

#include "profile/formats/foreign.h"
#include "profile/formats/read_options.h"

struct text_format {
    bool (*recognises)(const char *line);
    bool (*read)(struct input_stream *input, const struct read_options *options,
                 struct profile *profile, const struct warner *warner, struct error *error);
    bool has_events;
};

struct text_survey {
    const struct text_format *format;   /* NULL for folded text, or none */
    const struct foreign_text *foreign; /* what some line pointed to, or NULL */
};

/* Leaves all that it read in the input's bytes. */
bool text_survey_take(struct input_stream *input, struct text_survey *survey, struct error *error);
