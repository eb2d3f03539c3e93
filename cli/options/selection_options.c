#include "cli/options/selection_options.h"

#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/timestamp.h"

enum { OPTION_SINCE = 0x990, OPTION_UNTIL, OPTION_PROCESS };

static const struct argp_option options[] = {
    {"since", OPTION_SINCE, "T", 0,
     "Read the windows from T on: a time ago (10m), of day (03:12), or with a date "
     "('2026-12-25 03:12', 2026-12-25T03:12:30Z, @SECONDS). Local time unless it has a zone",
     0},
    {"until", OPTION_UNTIL, "T", 0, "Read the windows up to T", 0},
    {"process", OPTION_PROCESS, "NAME|PID", 0,
     "Read one target, or one process. A PID also works on .pb.gz files", 0},
    {0},
};

static int64_t parse_moment(struct argp_state *state, const char *option, const char *text,
                            int64_t now)
{
    struct error error;
    int64_t time = 0;
    if (!timestamp_parse(text, now, &time, &error))
        argp_error(state, "%s: %s", option, error.message);
    return time;
}

static void check_order(struct argp_state *state, const char *what, const struct store_range *range)
{
    if (range->until && range->since >= range->until)
        argp_error(state, "%s must start before it ends, but is %s", what,
                   timestamp_show_period(range->since, range->until).text);
}

struct store_range selection_parse_range(struct argp_state *state, const char *option,
                                         const char *text, int64_t now)
{
    struct store_range range = {0};
    const char *dots = strstr(text, "..");
    if (!dots) {
        argp_error(state, "%s takes FROM..TO, such as 2h..1h, 03:00..03:10 or 10m.., not '%s'",
                   option, text);
        return range;
    }
    SCOPED(pointer_free) char *from = memory_format("%.*s", (int)(dots - text), text);
    range.since = *from ? parse_moment(state, option, from, now) : 0;
    range.until = dots[2] ? parse_moment(state, option, dots + 2, now) : 0;
    check_order(state, option, &range);
    return range;
}

static void set_process(struct argp_state *state, struct selection *selection, const char *text)
{
    if (!*text || selection->range.target)
        argp_error(state, "--process takes one name or PID");
    selection->range.target = text;
    selection->pid = listing_parse_pid(text);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct selection *selection = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        selection->now = clock_read(CLOCK_REALTIME);
        return 0;
    case OPTION_SINCE:
        selection->range.since = parse_moment(state, "--since", argument, selection->now);
        return 0;
    case OPTION_UNTIL:
        selection->range.until = parse_moment(state, "--until", argument, selection->now);
        return 0;
    case OPTION_PROCESS:
        set_process(state, selection, argument);
        return 0;
    case ARGP_KEY_END:
        check_order(state, "the range from --since to --until", &selection->range);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp selection_argp = {.options = options, .parser = parse_option};
