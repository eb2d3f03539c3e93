/* speedscope's JSON: one sampled profile, with each distinct stack once. */
#pragma once

#include <stdio.h>

#include "profile/view.h"

void speedscope_write(FILE *stream, const struct view *view);
