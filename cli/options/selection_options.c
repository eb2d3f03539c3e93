#include "cli/options/selection_options.h"

#include <ctype.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/timestamp.h"

enum { OPTION_SINCE = 0x990, OPTION_UNTIL, OPTION_PROCESS };

static const struct argp_option options[] = {
    {"since", OPTION_SINCE, "T", 0,
     "Read from T on: a time from a recording's start (+2.5s), ago (10m), of day (03:12), or with "
     "a date ('2026-12-25 03:12', 2026-12-25T03:12:30Z, @SECONDS). Local time unless it has a zone",
     0},
    {"until", OPTION_UNTIL, "T", 0, "Read up to T", 0},
    {"process", OPTION_PROCESS, "NAME|PID", 0,
     "Read one target of a store, the processes of one name among many, or one PID", 0},
    {0},
};

/* duration_parse() takes no zero, but +0s is the natural way to write a recording's start. */
static bool is_zero(const char *text)
{
    size_t zeros = strspn(text, "0.");
    struct error unused;
    SCOPED(pointer_free) char *one_more = memory_format("1%s", text);
    return *text == '0' && !isdigit((unsigned char)text[zeros]) &&
           duration_parse(one_more, &(int64_t){0}, &unused);
}

static struct moment parse_moment(struct argp_state *state, const char *option, const char *text,
                                  int64_t now)
{
    struct error error;
    struct moment moment = {.kind = *text == '+' ? MOMENT_OFFSET : MOMENT_CLOCK};
    if (moment.kind == MOMENT_CLOCK
            ? !timestamp_parse(text, now, &moment.time, &error)
            : !is_zero(text + 1) && !duration_parse(text + 1, &moment.time, &error))
        argp_error(state, "%s: %s", option, error.message);
    if (text[strspn(text, "0123456789")] == ':' && strlen(text) < sizeof moment.time_of_day)
        snprintf(moment.time_of_day, sizeof moment.time_of_day, "%s", text);
    return moment;
}

/* Ends of different kinds can be compared only once the recording is read. */
static void check_order(struct argp_state *state, const char *what, const struct time_cut *times)
{
    int64_t since = times->since.time, until = times->until.time;
    enum moment_kind kind = times->until.kind;
    if (kind == MOMENT_OPEN || times->since.kind != kind || since < until)
        return;
    SCOPED(pointer_free)
    char *range = kind == MOMENT_OFFSET
                      ? time_cut_show_offsets(since, until)
                      : memory_copy_text(timestamp_show_period(since, until).text);
    argp_error(state, "%s must start before it ends, but is %s", what, range);
}

struct time_cut selection_parse_range(struct argp_state *state, const char *option,
                                      const char *text, int64_t now)
{
    struct time_cut times = {0};
    const char *dots = strstr(text, "..");
    if (!dots) {
        argp_error(state,
                   "%s takes FROM..TO, such as 2h..1h, 03:00..03:10, +2s..+4s or 10m.., not '%s'",
                   option, text);
        return times;
    }
    SCOPED(pointer_free) char *from = memory_format("%.*s", (int)(dots - text), text);
    if (*from)
        times.since = parse_moment(state, option, from, now);
    if (dots[2])
        times.until = parse_moment(state, option, dots + 2, now);
    check_order(state, option, &times);
    return times;
}

static void set_process(struct argp_state *state, struct selection *selection, const char *text)
{
    if (!*text || selection->process)
        argp_error(state, "--process takes one name or PID");
    selection->process = text;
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
        selection->times.since = parse_moment(state, "--since", argument, selection->now);
        return 0;
    case OPTION_UNTIL:
        selection->times.until = parse_moment(state, "--until", argument, selection->now);
        return 0;
    case OPTION_PROCESS:
        set_process(state, selection, argument);
        return 0;
    case ARGP_KEY_END:
        check_order(state, "the range from --since to --until", &selection->times);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp selection_argp = {.options = options, .parser = parse_option};
