/* Notices a profile that is mostly an interpreter's loop, whose language stacktap does not read. */
#pragma once

#include "profile/profile.h"

/* One sentence, which the caller frees; or NULL. */
char *interpreter_note(const struct profile *profile);
