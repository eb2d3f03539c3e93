/* Valgrind's callgrind format, for KCachegrind and callgrind_annotate. */
#pragma once

#include <stdio.h>

#include "profile/view.h"

/* Costs are whole samples that add up to the rounded total. */
void callgrind_write(FILE *stream, const struct view *view);
