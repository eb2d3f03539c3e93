/* A comparison as a table for people, or as JSON. */
#pragma once

#include <stdio.h>

#include "report/comparison.h"

/* Both leave out functions whose total share is under `min_share` on both sides, unless they
 * changed beyond noise. `names` are what the user calls the two sides. */
void diff_report_text(FILE *stream, const struct comparison *comparison, char *const names[2],
                      double min_share);
void diff_report_json(FILE *stream, const struct comparison *comparison, double min_share);
