/* A flame graph's frames, as SVG elements: those that are wide enough to see. */
#pragma once

#include "flamegraph/picture.h"

void frames_write(const struct picture *picture);
