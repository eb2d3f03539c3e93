/* Starts the scenes of tests/targets/scenes.py. */
#pragma once

#include "tests/harness/dumping.h"

/* The system's, or the one that `make test-runtimes` names. */
const char *python_program(void);

struct child python_start(const char *scene);

/* Skips the test in a free-threaded build. */
void python_require_gil(void);
