/* Builds tests/targets/secret.c as distributions do: stripped, with its debug data kept apart. */
#pragma once

/* Leaves `full` (unstripped), `kept.debug` and the stripped `bin/app`, which links to the name
 * `kept.debug`. Gives the build id, or "" if `flags` ask for none. */
const char *stripped_build(const char *flags);
