/* Recognises a runtime by its file. */
#pragma once

#include <ctype.h>

#include "base/text.h"

/* Whether the file is called `name`, with or without a version, as in "perl5.36" or
 * "libruby-3.1.so". */
static inline bool module_name_is(const char *path, const char *name)
{
    const char *file = text_base_name(path);
    if (!name || !text_starts_with(file, name))
        return false;
    const char *rest = file + strlen(name);
    return !*rest || *rest == '.' || isdigit((unsigned char)rest[*rest == '-']);
}
