/* libdw opens a .dwo file by itself, when it first meets the unit, and by then its worker is in the
 * sandbox. So the worker's openat() is trapped, and passed to a small process that has kept its
 * rights. That hands over only regular files that are relocatable ELF objects. */
#pragma once

#include <stdbool.h>

/* In a parse worker, before the sandbox. A second call does nothing. */
void dwo_opener_start(void);

/* Whether open() now goes through it, and so is safe for any path. */
bool dwo_opener_is_active(void);
