#include "profile/view_mode.h"

#include <string.h>

#include "base/array.h"

static const char *const names[] = {[VIEW_WALL] = "wall", [VIEW_CPU] = "cpu", [VIEW_WAIT] = "wait"};

const char *view_mode_name(enum view_mode mode)
{
    return names[mode];
}

bool view_mode_parse(const char *text, enum view_mode *mode)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *mode = (enum view_mode)i;
            return true;
        }
    }
    return false;
}
