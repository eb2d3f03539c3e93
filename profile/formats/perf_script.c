#include "profile/formats/perf_script.h"

#include <math.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "profile/formats/perf_line.h"
#include "profile/formats/signature.h"
#include "profile/formats/text_lines.h"
#include "profile/formats/text_stack.h"

enum { MOST_LISTED_EVENTS = 8 };

/* The sample whose lines are being read. */
struct sample {
    bool is_open, has_heading, has_chain;
    struct perf_heading heading;
    string_id comm, event;
    uint64_t address; /* of the latest frame */
};

struct reader {
    const struct read_options *options;
    struct profile *profile;
    struct sample sample;
    struct text_frame *frames; /* array: the sample's */
    bool follows_blank, follows_frame;

    string_id event;                      /* the one that counts */
    string_id others[MOST_LISTED_EVENTS]; /* 0 where unused */
    bool has_periods, has_frames;
    double first_time, last_time;
    size_t samples, other_samples;
    size_t line_number, good_lines, bad_lines, first_bad;
};

static void reader_clear(struct reader *reader)
{
    arrfree(reader->frames);
}

bool perf_script_recognises(const char *line)
{
    struct perf_heading heading = perf_line_parse_heading(line);
    /* A number alone could be a column of any table. */
    bool has_symbol = heading.frame && strchr(line + heading.frame, ' ');
    return heading.has_time || perf_line_is_frame(line) || (heading.frame && heading.has_tid) ||
           (has_symbol && (heading.event.end || *line == ' '));
}

/* The size of an event's name without its modifiers, as in "cycles:ppp" and "cpu-clock/freq=9/". */
static size_t plain_size(const char *event)
{
    const char *colon = strrchr(event, ':'), *slash = strchr(event, '/');
    if (colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWeb")])
        return (size_t)(colon - event);
    bool is_unit = text_starts_with(event, "cpu/") || text_starts_with(event, "cpu_");
    return slash && !is_unit && strchr(slash, '=') ? (size_t)(slash - event) : strlen(event);
}

static bool is_called(const char *event, const char *name)
{
    return strcmp(event, name) == 0 ||
           (plain_size(event) == strlen(name) && text_starts_with(event, name));
}

static bool is_clock(const char *event)
{
    return is_called(event, "cpu-clock") || is_called(event, "task-clock");
}

/* Events have different units, so they cannot be added up. */
static bool counts_event(struct reader *reader, string_id event)
{
    const char *wanted = reader->options->event;
    if (!reader->samples && (!wanted || is_called(profile_string(reader->profile, event), wanted)))
        reader->event = event;
    if (event == reader->event && (event || !wanted))
        return true;
    reader->other_samples++;
    for (size_t i = 0; i < MOST_LISTED_EVENTS; i++) {
        if (!reader->others[i] || reader->others[i] == event) {
            reader->others[i] = event;
            break;
        }
    }
    return false;
}

static string_id add_root_name(struct profile *profile, string_id comm)
{
    SCOPED(pointer_free) char *name = memory_copy_text(profile_string(profile, comm));
    for (char *space = name; (space = strchr(space, ' '));)
        *space = '_';
    return profile_add_string(profile, name);
}

static void add_sample(struct reader *reader, const struct sample *sample)
{
    struct profile *profile = reader->profile;
    const struct perf_heading *heading = &sample->heading;
    const char *event = profile_string(profile, sample->event);
    struct labels labels = {
        .pid = heading->pid,
        .tid = heading->tid,
        .thread = sample->comm,
        .process = reader->options->shows_threads ? 0 : add_root_name(profile, sample->comm),
        .block = reader->options->folded.keeps_order ? (uint32_t)reader->samples + 1 : 0,
        .state = is_clock(event) || strstr(event, "cycles") ? STATE_RUNNING : STATE_UNKNOWN,
    };
    double weight = fmax(heading->period, 1);
    profile_add_sample(profile, (struct profile_sample){text_stack_add(profile, reader->frames),
                                                        labels, llround(weight), weight, 0});
    if (!reader->samples++)
        reader->first_time = heading->time;
    reader->last_time = heading->time;
    reader->has_periods |= heading->period > 0;
    reader->has_frames |= arrlenu(reader->frames) > 0;
}

static void note_bad_line(struct reader *reader, size_t number)
{
    if (!reader->bad_lines++)
        reader->first_bad = number;
}

static void end_sample(struct reader *reader)
{
    const struct sample *sample = &reader->sample;
    /* The --show-*-events options add records that are no samples. */
    if (sample->is_open && (arrlenu(reader->frames) || perf_line_is_sure(&sample->heading)) &&
        !text_starts_with(profile_string(reader->profile, sample->event), "PERF_RECORD_") &&
        counts_event(reader, sample->event))
        add_sample(reader, sample);
    reader->sample = (struct sample){0};
    array_clear(reader->frames);
}

/* A runtime's names are free text, so its parameters start at the first parenthesis that is joined
 * to a word. Others are as in "(anonymous)" and "/a (x86)/b.js". */
static size_t generated_name_size(const char *name)
{
    size_t size = 0;
    while (name[size] && (name[size] != '(' || !size || strchr(TEXT_BLANKS, name[size - 1])))
        size++;
    return size;
}

/* Such as "Ljava/io/File;". */
static bool starts_with_descriptor(const char *name)
{
    size_t size = strcspn(name, "; ");
    return *name == 'L' && name[size] == ';' && memchr(name, '/', size);
}

static void tidy_name(char *name, bool is_generated, bool is_java)
{
    name[is_generated ? generated_name_size(name) : signature_find_name(name).end] = '\0';
    char *kept = name;
    for (const char *at = name + (is_java && starts_with_descriptor(name)); *at; at++)
        if (*at != '"' && *at != '\'')
            *kept++ = *at == ';' ? ':' : *at;
    *kept = '\0';
}

static void take_frame(struct reader *reader, char *text)
{
    struct profile *profile = reader->profile;
    struct perf_frame parsed = perf_line_parse_frame(text);
    if (arrlenu(reader->frames) && parsed.address != reader->sample.address)
        arrlast(reader->frames).is_inlined = false;
    reader->sample.address = parsed.address;
    struct text_frame frame = {.mapping = text_stack_add_module(profile, parsed.module),
                               .is_inlined = parsed.is_inlined};
    bool is_generated = profile->mappings[frame.mapping].kind == CODE_JIT;
    bool is_java = text_starts_with(profile_string(profile, reader->sample.comm), "java");
    /* perf-map-agent writes inlined calls as "caller->callee". */
    for (char *end = parsed.symbol + strlen(parsed.symbol); is_generated && end > parsed.symbol;) {
        if (strncmp(--end, "->", 2) != 0)
            continue;
        *end = '\0';
        tidy_name(end + 2, true, is_java);
        SCOPED(pointer_free) char *name = memory_format("%s_[i]", end + 2);
        arrput(reader->frames, ((struct text_frame){.name = profile_add_string(profile, name),
                                                    .mapping = frame.mapping}));
    }
    tidy_name(parsed.symbol, is_generated, is_java);
    frame.name = *parsed.symbol ? profile_add_string(profile, parsed.symbol)
                                : text_stack_add_unnamed(profile, parsed.module);
    arrput(reader->frames, frame);
    reader->follows_frame = true;
}

static void take_chained_frame(struct reader *reader, char *line)
{
    struct sample *sample = &reader->sample;
    /* With no headings, only blank lines part the samples. */
    if (!sample->has_heading && reader->follows_blank)
        end_sample(reader);
    if (!sample->has_chain)
        array_clear(reader->frames); /* the heading ended in a data address */
    sample->is_open = sample->has_chain = true;
    take_frame(reader, line);
}

/* The field srcline is "  FILE:LINE", or "  MODULE[ADDRESS]" if that is unknown. */
static bool take_source(struct reader *reader, char *line)
{
    if (!text_starts_with(line, "  ") || line[2] == ' ')
        return false;
    struct text_frame *frame = &arrlast(reader->frames);
    frame->is_inlined |= text_line_cut(line, " (inlined)");
    if (text_ends_with(line, "]") || text_ends_with(line, ":0"))
        return true;
    if ((frame->line = text_line_cut_number(line)))
        frame->file = profile_add_string(reader->profile, line + 2);
    return frame->line;
}

static void take_heading(struct reader *reader, char *line, struct perf_heading heading)
{
    end_sample(reader);
    struct perf_word comm = heading.comm, event = heading.event;
    reader->sample = (struct sample){
        .is_open = true,
        .has_heading = true,
        .heading = heading,
        .comm = profile_add_bytes(reader->profile, line + comm.start, comm.end - comm.start),
        .event = profile_add_bytes(reader->profile, line + event.start, event.end - event.start),
    };
    if (heading.frame)
        take_frame(reader, line + heading.frame);
}

/* False if it is no line of perf's. */
static bool take_content(struct reader *reader, char *line)
{
    bool follows_frame = reader->follows_frame;
    reader->follows_frame = false;
    const struct sample *sample = &reader->sample;
    /* Without call chains or other fields, each such line is a sample. */
    bool may_chain = *line == '\t' || (sample->has_heading && !sample->heading.frame);
    if (may_chain && perf_line_is_frame(line)) {
        take_chained_frame(reader, line);
        return true;
    }
    struct perf_heading heading = perf_line_parse_heading(line);
    if (!perf_line_is_sure(&heading)) {
        if (follows_frame && take_source(reader, line))
            return true;
        if (perf_line_is_sure(&sample->heading) || (sample->is_open && !reader->follows_blank))
            return false;
    }
    take_heading(reader, line, heading);
    return true;
}

static void take_line(void *context, char *line)
{
    struct reader *reader = context;
    reader->line_number++;
    if (line[0] == '#' && (!line[1] || line[1] == ' '))
        return;
    bool is_blank = !*line;
    if (!is_blank && take_content(reader, line))
        reader->good_lines++;
    else if (!is_blank)
        note_bad_line(reader, reader->line_number);
    reader->follows_blank = is_blank;
}

static char *list_other_events(const struct reader *reader)
{
    char *list = NULL;
    for (size_t i = 0; i < MOST_LISTED_EVENTS && reader->others[i]; i++)
        memory_append(&list, "%s%.64s", i ? ", " : "",
                      profile_string(reader->profile, reader->others[i]));
    return list ? list : memory_copy_text("no named events");
}

static bool check(const struct reader *reader, const char *name, const struct warner *warner,
                  struct error *error)
{
    SCOPED(pointer_free) char *others = list_other_events(reader);
    if (reader->options->event && !reader->samples)
        return error_set(error, "%s has no event '%s'; it has %s", name, reader->options->event,
                         others);
    if (!reader->has_frames)
        return error_set(error,
                         "%s looks like a trace or the text of perf script, but has no frames; "
                         "record with 'perf record -g', and print with 'perf script -F +ip,+sym'",
                         name);
    if (reader->bad_lines > reader->good_lines)
        return error_set(error,
                         "%s starts like the text of perf script, but most of it is not, as at "
                         "line %zu; print it with perf script's usual fields",
                         name, reader->first_bad);
    if (reader->bad_lines)
        warner_say(warner,
                   "%s:%zu: skipped, as it is no sample or frame of perf script (%zu in all)", name,
                   reader->first_bad, reader->bad_lines);
    if (reader->other_samples && !reader->options->event)
        warner_say(warner, "%s: read only %.64s, and left out %zu sample%s of %s; --event chooses",
                   name, profile_string(reader->profile, reader->event), reader->other_samples,
                   text_plural((long long)reader->other_samples), others);
    return true;
}

static void describe(const struct reader *reader, struct profile *profile)
{
    double seconds = reader->last_time - reader->first_time;
    if (seconds > 0 && seconds < (double)(INT64_MAX / SECOND))
        profile->duration = (int64_t)(seconds * SECOND);
    if (!reader->has_periods)
        return;
    const char *event = profile_string(profile, reader->event);
    SCOPED(pointer_free) char *plain = memory_format("%.*s", (int)plain_size(event), event);
    if (is_clock(event))
        profile->unit = unit_of_cpu_time();
    else if (is_called(event, "page-faults") || is_called(event, "faults"))
        profile->event = EVENT_FAULTS;
    else
        profile->unit = unit_create(*plain ? plain : "events", "count", NULL);
}

bool perf_script_read(struct input_stream *input, const struct read_options *options,
                      struct profile *profile, const struct warner *warner, struct error *error)
{
    SCOPED(reader_clear) struct reader reader = {.options = options, .profile = profile};
    if (!text_lines_read(input, take_line, &reader, error))
        return false;
    end_sample(&reader);
    describe(&reader, profile);
    return check(&reader, input->name, warner, error);
}
