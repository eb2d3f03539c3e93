/* What our writers of JSON add to jansson. */
#pragma once

#include <jansson.h>

#include "base/scope.h"
#include "base/text.h"

static inline json_t *json_clean_string(const char *text)
{
    SCOPED(pointer_free) char *clean = text_clean(text);
    return json_string(clean);
}
