#include "profile/formats/backtraces.h"

#include "base/array.h"
#include "base/text.h"
#include "profile/formats/backtrace_frame.h"
#include "profile/formats/text_lines.h"

/* gdb indents the rest of a wrapped frame by 3 or 4, and local variables by 8. */
enum { DEEPEST_CONTINUATION = 4 };

/* Samples wait for gdb to name their process, which it does as it detaches. */
enum { MOST_WAITING = 1 << 16 };

struct reader {
    const struct read_options *options;
    struct profile *profile;
    int32_t pid;       /* if it was named before its backtraces */
    bool expects_echo; /* gdb shows the current frame as it opens a core, or selects a thread or
                          frame */
    bool is_in_pstack;

    struct labels labels; /* of the backtrace that is being read */
    enum backtrace_tool tool;
    struct text_frame *frames; /* array */
    char *unparsed;            /* array: the latest frame, which more lines may continue */
    struct backtrace_frame last;
    string_id first_at_address;         /* the name of the first frame at the latest address */
    uint64_t leaf_address, leaf_before; /* the latter is 0 unless that backtrace had callers */
    bool has_addresses;
    bool is_interrupted; /* a pretty-printer's error has broken the frame's line */

    struct profile_sample *waiting; /* array */
    size_t samples, line_number, strays, first_stray;
};

static void reader_clear(struct reader *reader)
{
    arrfree(reader->frames);
    arrfree(reader->unparsed);
    arrfree(reader->waiting);
}

bool backtraces_recognises(const char *line)
{
    size_t number;
    enum backtrace_tool tool = backtrace_frame_tool(line, &number);
    if (tool == BACKTRACE_PSTACK)
        return strstr(line, " + 0x") || strstr(line, ": ????");
    /* "#1 fix this" is a comment. */
    return tool != BACKTRACE_NONE && (strstr(line, " 0x") || strstr(line, ") at "));
}

/* gdb leaves out the address that an inlined call shares with its caller. eu-stack repeats it, as
 * it also does in a recursion, but there the names repeat too. */
static bool has_inlined_last(const struct reader *reader, const struct backtrace_frame *frame)
{
    if (reader->tool == BACKTRACE_GDB)
        return !frame->address && !frame->is_marker && !reader->last.is_marker;
    return reader->tool == BACKTRACE_EU_STACK && frame->address == reader->last.address &&
           frame->text.name != reader->first_at_address;
}

static void end_frame(struct reader *reader)
{
    if (!arrlenu(reader->unparsed))
        return;
    arrput(reader->unparsed, '\0');
    struct backtrace_frame frame =
        backtrace_frame_parse(reader->profile, reader->tool, reader->unparsed);
    array_clear(reader->unparsed);
    if (arrlenu(reader->frames) && has_inlined_last(reader, &frame))
        arrlast(reader->frames).is_inlined = true;
    else
        reader->first_at_address = frame.text.name;
    if (!arrlenu(reader->frames))
        reader->leaf_address = frame.address;
    reader->has_addresses |= frame.address != 0;
    reader->last = frame;
    arrput(reader->frames, frame.text);
}

static void add_waiting(struct reader *reader, int32_t pid)
{
    array_each(sample, reader->waiting) {
        sample->labels.pid = sample->labels.pid ? sample->labels.pid : pid;
        profile_add_sample(reader->profile, *sample);
    }
    array_clear(reader->waiting);
}

/* A log may lack gdb's commands. Then a lone frame with no heading that repeats the top of the
 * backtrace before it is an echo too. */
static bool is_echo(const struct reader *reader)
{
    bool repeats = reader->tool == BACKTRACE_GDB && !reader->labels.tid &&
                   !reader->labels.walk_end && reader->leaf_before &&
                   reader->leaf_address == reader->leaf_before;
    return arrlenu(reader->frames) == 1 && (reader->expects_echo || repeats);
}

static void end_backtrace(struct reader *reader)
{
    end_frame(reader);
    if (!arrlenu(reader->frames))
        return;
    /* After "set print address off", a missing address says nothing. */
    array_each(frame, reader->frames)
        frame->is_inlined &= reader->has_addresses;
    if (!is_echo(reader)) {
        reader->leaf_before = arrlenu(reader->frames) > 1 ? reader->leaf_address : 0;
        struct profile_sample sample = {text_stack_add(reader->profile, reader->frames),
                                        reader->labels, 1, 1, 0};
        sample.labels.pid = sample.labels.pid ? sample.labels.pid : reader->pid;
        reader->samples++;
        sample.labels.block = reader->options->folded.keeps_order ? (uint32_t)reader->samples : 0;
        if (arrlenu(reader->waiting) == MOST_WAITING)
            add_waiting(reader, 0);
        arrput(reader->waiting, sample);
        reader->labels = (struct labels){0};
    }
    array_clear(reader->frames);
    reader->has_addresses = reader->expects_echo = false;
}

static void append_unparsed(struct reader *reader, const char *text)
{
    size_t size = strlen(text);
    memcpy(arraddnptr(reader->unparsed, size), text, size);
}

static void take_frame(struct reader *reader, const char *line, enum backtrace_tool tool,
                       size_t number)
{
    if (tool != BACKTRACE_PSTACK && number == 0)
        end_backtrace(reader);
    if (tool != BACKTRACE_PSTACK && number != arrlenu(reader->frames)) {
        if (reader->expects_echo && !arrlenu(reader->frames)) {
            reader->expects_echo = false;
            return;
        }
        if (arrlenu(reader->frames) && number > arrlenu(reader->frames))
            reader->labels.walk_end = WALK_BAD_FRAME;
        if (!reader->strays++)
            reader->first_stray = reader->line_number;
        return;
    }
    reader->tool = tool;
    append_unparsed(reader, line);
}

/* With -s, eu-stack puts "FILE:LINE[:COLUMN]" under a frame. */
static void take_source(struct reader *reader, char *text)
{
    uint32_t last = text_line_cut_number(text), line = text_line_cut_number(text);
    if (!last && !line)
        return;
    arrlast(reader->frames).line = line ? line : last;
    arrlast(reader->frames).file = profile_add_string(reader->profile, text);
}

static int32_t id_after(const char *line, const char *prefix)
{
    const char *found = strstr(line, prefix);
    return found ? text_line_id(found + strlen(prefix)) : 0;
}

/* A thread with no name goes by its id, so that --threads still tells it from the others. */
static void begin_thread(struct reader *reader, int32_t pid, int32_t tid, const char *name)
{
    end_backtrace(reader);
    reader->expects_echo = false;
    SCOPED(pointer_free) char *numbered = name || !tid ? NULL : memory_format("tid-%d", tid);
    reader->labels = (struct labels){
        .pid = pid, .tid = tid, .thread = profile_add_string(reader->profile, name ?: numbered)};
}

/* Such as: Thread 2 (Thread 0x7f00 (LWP 12) "name"):   The part within may also be "LWP 12",
 * "process 11" or, from gdbserver, "Thread 11.12". */
static void take_gdb_thread(struct reader *reader, char *line)
{
    char *open = strchr(line, '"'), *close = strrchr(line, '"');
    if (open != close)
        *open = *close = '\0';
    int32_t pid = id_after(line, "(process ") ?: id_after(line, "(Thread ");
    const char *point = pid ? strchr(strchr(line, '('), '.') : NULL;
    int32_t tid = id_after(line, "LWP ");
    if (tid)
        pid = 0; /* an old gdb gives the pthread_t in decimal */
    else
        tid = point ? text_line_id(point + 1) : pid;
    begin_thread(reader, pid, tid, open != close ? open + 1 : NULL);
}

static void begin_process(struct reader *reader, int32_t pid)
{
    end_backtrace(reader);
    add_waiting(reader, 0);
    reader->pid = pid;
    reader->is_in_pstack = false;
}

/* Whether the line says that the backtrace before it lacks its outer frames. */
static enum walk_end walk_end_of(const struct reader *reader, const char *line)
{
    if (text_starts_with(line, "(More stack frames follow"))
        return WALK_TOO_DEEP;
    if (text_starts_with(line, "Backtrace stopped"))
        return WALK_BAD_FRAME;
    if (!reader->labels.tid || !strstr(line, "stack: ") ||
        id_after(line, " tid ") != reader->labels.tid)
        return WALK_NOT_RECORDED;
    return strstr(line, "max number of frames") ? WALK_TOO_DEEP : WALK_NO_RULE;
}

/* An empty command repeats the one before, as is usual with "up". */
static bool selects_frame(const char *command)
{
    static const char *const names[] = {"", "f", "fr", "fra", "fram", "frame", "up", "dow", "down"};
    command += strspn(command, " ");
    size_t size = strcspn(command, " ");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == size && text_starts_with(command, names[i]))
            return true;
    return false;
}

static void take_remark(struct reader *reader, char *line)
{
    size_t digits = strspn(line, TEXT_DIGITS);
    if (text_starts_with(line, "Thread ") && text_ends_with(line, "):")) {
        take_gdb_thread(reader, line);
    } else if (text_starts_with(line, "[Switching to thread ")) {
        take_gdb_thread(reader, line);
        reader->expects_echo = true;
    } else if (text_starts_with(line, "(gdb)")) {
        end_backtrace(reader);
        reader->expects_echo = selects_frame(line + strlen("(gdb)"));
    } else if (text_starts_with(line, "TID ") || text_starts_with(line, "----- Thread ")) {
        begin_thread(reader, 0, id_after(line, "TID ") ?: id_after(line, "Thread "), NULL);
    } else if (text_starts_with(line, "PID ") || text_starts_with(line, "Attaching to ")) {
        begin_process(reader, id_after(line, "PID ") ?: id_after(line, "process "));
    } else if (digits && text_starts_with(line + digits, ": ")) {
        begin_process(reader, text_line_id(line));
        reader->is_in_pstack = true;
    } else if (text_starts_with(line, "[Inferior ")) {
        end_backtrace(reader);
        add_waiting(reader, id_after(line, "(process "));
        reader->pid = 0;
    } else if (text_starts_with(line, "Core was generated by")) {
        begin_process(reader, 0);
        reader->expects_echo = true;
    } else if (text_starts_with(line, "[Thread debugging using")) {
        begin_process(reader, reader->tool == BACKTRACE_EU_STACK ? 0 : reader->pid);
    } else if (arrlenu(reader->frames) && !reader->labels.walk_end) {
        reader->labels.walk_end = walk_end_of(reader, line);
    }
}

static void take_line(void *context, char *line)
{
    struct reader *reader = context;
    reader->line_number++;
    if (!*line)
        return;
    size_t indent = strspn(line, " "), number = 0;
    bool may_continue = indent && indent <= DEEPEST_CONTINUATION;
    bool resumes = reader->is_interrupted && *line != '#';
    reader->is_interrupted = strstr(line, "Python Exception <");
    if ((may_continue || resumes) && reader->tool == BACKTRACE_GDB && arrlenu(reader->unparsed)) {
        if (arrlenu(reader->unparsed) < (size_t)TEXT_LINE_LIMIT_MIB << 20)
            append_unparsed(reader, line + indent - (indent > 0));
        return;
    }
    /* Only an echo has its line of source under it. */
    size_t digits = strspn(line, TEXT_DIGITS);
    if (digits && line[digits] == '\t' && arrlenu(reader->unparsed) && !arrlenu(reader->frames))
        reader->expects_echo = true;
    end_frame(reader);
    enum backtrace_tool tool = backtrace_frame_tool(line, &number);
    if (tool && (tool != BACKTRACE_PSTACK || reader->is_in_pstack))
        take_frame(reader, line, tool, number);
    else if (may_continue && reader->tool == BACKTRACE_EU_STACK && arrlenu(reader->frames))
        take_source(reader, line + indent);
    else if (!indent)
        take_remark(reader, line);
}

bool backtraces_read(struct input_stream *input, const struct read_options *options,
                     struct profile *profile, const struct warner *warner, struct error *error)
{
    SCOPED(reader_clear) struct reader reader = {.options = options, .profile = profile};
    if (!text_lines_read(input, take_line, &reader, error))
        return false;
    begin_process(&reader, 0);
    if (!reader.samples)
        return error_set(error,
                         "%s has frames, but no backtrace that starts at #0; collect them with "
                         "gdb -batch -ex 'thread apply all bt' -p PID",
                         input->name);
    if (reader.strays)
        warner_say(warner,
                   "%s:%zu: skipped, as this frame does not follow the one before (%zu in all); "
                   "did two debuggers write at once?",
                   input->name, reader.first_stray, reader.strays);
    return true;
}
