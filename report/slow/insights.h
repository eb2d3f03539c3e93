/* Words a profile's findings and episodes for its picture. */
#pragma once

#include "flamegraph/options.h"
#include "report/slow/diagnosis.h"

/* Does the work of diagnosis_filter(), and fills zeroed insights. */
bool insights_filter(struct profile *profile, const struct view_options *options, const char *input,
                     struct finding **findings, struct flamegraph_insights *insights,
                     struct error *error);
void insights_clear(struct flamegraph_insights *insights);
