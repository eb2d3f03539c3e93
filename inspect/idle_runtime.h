/* Tells a JVM's own idle threads from the program's. */
#pragma once

#include "inspect/inspected_process.h"

/* Call it before the thread's Java frames are merged with the native ones. */
bool idle_runtime_has(const struct inspected_thread *thread);
