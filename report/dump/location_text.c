#include "report/dump/location_text.h"

#include "base/array.h"
#include "base/text.h"
#include "report/dump/program_frames.h"

enum { LISTED_CALLERS = 3, WIDTH = 90, MOST_COMPARED = 32 };

void location_text_append(char **text, const char *lead, const struct dump_frame *frame)
{
    memory_append(text, "%s%s", lead, frame->function);
    if (frame->file && frame->line)
        memory_append(text, " (%s:%u)", text_base_name(frame->file), frame->line);
}

static void append_frame(char **text, const struct dump_frame *frame)
{
    location_text_append(text, *text ? " < " : "in ", frame);
}

static char *text_of(const struct dump_frame *frame)
{
    char *text = NULL;
    if (frame && !frame->is_unnamed)
        append_frame(&text, frame);
    return text ?: memory_copy_text("");
}

/* The calls that led from the worker's loop say what the work is. */
static char *text_of_work(const struct place *place)
{
    char *text = text_of(place->telling);
    size_t listed = 0;
    for (const struct dump_frame *frame = place->telling + 1;
         frame < place->parting && listed < LISTED_CALLERS; frame++) {
        if (!program_frames_is_own(frame) || !program_frames_has_name(frame))
            continue;
        if (strlen(text) + strlen(frame->function) > WIDTH)
            break;
        memory_append(&text, " < %s", frame->function);
        listed++;
    }
    return text;
}

char *location_text_of_group(const struct places *places, thread_list group)
{
    const struct place *place = places_of(places, group[0]);
    array_each(thread, group)
        if (places_of(places, *thread) != place)
            place = NULL;
    /* The line that takes a lock is the one to look at. */
    if (!place || !place->telling || place->purpose == PURPOSE_LOCK)
        return text_of(program_frames_innermost(group[0]));
    return place->parting ? text_of_work(place) : text_of(place->telling);
}

/* How many frames, from the innermost of the program's on, the two have in common. */
static size_t count_shared(const struct dump_thread *first, const struct dump_thread *second)
{
    const struct dump_frame *a = program_frames_innermost(first),
                            *b = program_frames_innermost(second);
    size_t shared = 0;
    while (a && b && a + shared < first->frames + arrlenu(first->frames) &&
           b + shared < second->frames + arrlenu(second->frames) &&
           a[shared].line == b[shared].line && strcmp(a[shared].function, b[shared].function) == 0)
        shared++;
    return shared;
}

static char *text_apart(const struct dump_thread *thread, thread_list others)
{
    const struct dump_frame *innermost = program_frames_innermost(thread);
    if (!innermost)
        return text_of(NULL);
    size_t shared = 0;
    for (size_t i = 0; i < arrlenu(others) && i < MOST_COMPARED; i++) {
        size_t count = others[i] == thread ? 0 : count_shared(thread, others[i]);
        shared = count > shared ? count : shared;
    }
    char *text = NULL;
    append_frame(&text, innermost); /* even an address, since it tells one side from another */
    for (const struct dump_frame *frame = innermost + shared;
         shared && frame < thread->frames + arrlenu(thread->frames); frame++)
        if (program_frames_is_own(frame)) {
            append_frame(&text, frame);
            break;
        }
    return text;
}

char **location_text_apart(thread_list threads)
{
    char **texts = NULL;
    array_each(thread, threads)
        arrput(texts, text_apart(*thread, threads));
    return texts;
}
