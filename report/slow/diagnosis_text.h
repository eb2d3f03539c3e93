/* Findings and resources, for people and as JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "report/slow/diagnosis.h"

#define DIAGNOSIS_TEXT_FAULTS_NOTE                                                                \
    "Page faults show where memory is first touched. This is not an allocation profile: it does " \
    "not show who allocated memory, or whether it was freed."

/* Each on a line, with its next command below, and then a blank line. Nothing if there are none. */
void diagnosis_text_write(FILE *stream, const struct finding *findings, bool colour);
json_t *diagnosis_text_json(const struct finding *findings);

/* Such as "CPU 1.9 s user, 30 ms system; 12 page faults; memory 14 MiB". NULL if the profile has no
 * resources. The caller frees it. */
char *diagnosis_text_resources(const struct profile *profile);
json_t *diagnosis_text_resources_json(const struct profile *profile);

/* Appends a word to a command line, quoted if a shell would need that. */
void diagnosis_text_append_word(char **command, const char *word);
