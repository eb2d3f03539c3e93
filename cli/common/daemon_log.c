#include "cli/common/daemon_log.h"

#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/id_index.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/cli.h"

#define REPEAT_INTERVAL HOUR

struct log {
    long long dropped;
    struct said {
        uint64_t hash;
        int64_t quiet_until;
    } warnings[256];
};

static struct log standard_error;

/* A pipe that polls as writable has room for PIPE_BUF bytes. */
static bool write_line(const char *message)
{
    char stamp[32] = "", line[PIPE_BUF];
    time_t now = clock_read(CLOCK_REALTIME) / SECOND;
    if (!getenv("JOURNAL_STREAM")) /* the journal adds its own */
        strftime(stamp, sizeof stamp, "%FT%TZ ", gmtime_r(&now, &(struct tm){0}));
    SCOPED(pointer_free) char *clean = text_clean(message);
    int length = snprintf(line, sizeof line, "%s%.4000s\n", stamp, clean);
    return cli_has_room(STDERR_FILENO) && write(STDERR_FILENO, line, (size_t)length) == length;
}

static void say(void *context, const char *message)
{
    struct log *log = context;
    if (log->dropped) {
        SCOPED(pointer_free)
        char *note = memory_format("%lld line%s dropped while the log was blocked", log->dropped,
                                   text_plural(log->dropped));
        if (write_line(note))
            log->dropped = 0;
    }
    log->dropped += !write_line(message);
}

static void warn(void *context, const char *message)
{
    struct log *log = context;
    struct said said = {hash_bytes(message, strlen(message)), clock_now() + REPEAT_INTERVAL};
    struct said *oldest = log->warnings;
    for (struct said *old = log->warnings; old < log->warnings + COUNT_OF(log->warnings); old++) {
        if (old->hash == said.hash && clock_now() < old->quiet_until)
            return;
        if (old->quiet_until < oldest->quiet_until)
            oldest = old;
    }
    *oldest = said;
    warner_say(&daemon_log, "warning: %s", message);
}

const struct warner daemon_log = {say, &standard_error};
const struct warner daemon_warner = {warn, &standard_error};
