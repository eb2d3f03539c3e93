#include "daemon/log_rate_limit.h"

#include <sys/param.h>

#include "base/memory.h"
#include "base/scope.h"

#define LINE_COST (60 * SECOND)

enum { BURST = 10 };

void log_rate_limit_say(struct log_rate_limit *limit, const struct warner *log, const char *format,
                        ...)
{
    int64_t now = clock_now(), full_at = MAX(limit->full_at, now) + LINE_COST;
    if (full_at - now > BURST * LINE_COST) {
        limit->left_out++;
        return;
    }
    SCOPED(pointer_free) char *line = MEMORY_FORMAT_REST(format);
    if (limit->left_out)
        warner_say(log, "%s (%lld more like this left out)", line, limit->left_out);
    else
        warner_say(log, "%s", line);
    *limit = (struct log_rate_limit){.full_at = full_at};
}
