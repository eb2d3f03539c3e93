#include "daemon/rate_limit.h"

#include <sys/param.h>

#include "base/memory.h"
#include "base/scope.h"

#define LINE_COST (60 * SECOND)

enum { BURST = 10 };

void ration_say(struct ration *ration, const struct warner *log, const char *format, ...)
{
    int64_t now = clock_now(), full_at = MAX(ration->full_at, now) + LINE_COST;
    if (full_at - now > BURST * LINE_COST) {
        ration->left_out++;
        return;
    }
    SCOPED(pointer_free) char *line = MEMORY_FORMAT_REST(format);
    if (ration->left_out)
        warner_say(log, "%s (%lld more like this left out)", line, ration->left_out);
    else
        warner_say(log, "%s", line);
    *ration = (struct ration){.full_at = full_at};
}
