/* The saved profiles that a command was asked to read. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Merges the inputs, of which "-" is standard input, as is an empty list. */
struct profile *inputs_read(char *const *paths, size_t count, struct error *error);
