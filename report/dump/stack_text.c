#include "report/dump/stack_text.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "report/dump/program_frames.h"

enum { LONGEST_CYCLE = 16, FEWEST_REPEATS = 4, LEAF_LINES = 60, ROOT_LINES = 20 };
enum { INDENT = 4, NAME_WIDTH = 52 };

/* A frame to show, or a note in place of `repeats` more repetitions of the last `cycle` frames. */
struct line {
    size_t frame, cycle, repeats;
};

static bool same_call(const struct dump_frame *first, const struct dump_frame *second)
{
    return strcmp(first->function, second->function) == 0;
}

/* The recursion that starts at shown[start], if there is one. */
static struct line find_recursion(const struct dump_frame *frames, const size_t *shown,
                                  size_t start)
{
    for (size_t cycle = 1; cycle <= LONGEST_CYCLE; cycle++) {
        size_t end = start + cycle;
        while (end < arrlenu(shown) && same_call(&frames[shown[end]], &frames[shown[end - cycle]]))
            end++;
        size_t repeats = (end - start) / cycle - 1;
        if (repeats >= FEWEST_REPEATS)
            return (struct line){.cycle = cycle, .repeats = repeats};
    }
    return (struct line){0};
}

static struct line *choose_lines(const struct dump_frame *frames, bool full)
{
    SCOPED(array_free) size_t *shown = NULL;
    for (size_t i = 0; i < arrlenu(frames); i++)
        if (full || !frames[i].is_inlined || !program_frames_is_standard_library(&frames[i]))
            arrput(shown, i);
    struct line *lines = NULL;
    for (size_t i = 0; i < arrlenu(shown);) {
        struct line recursion = full ? (struct line){0} : find_recursion(frames, shown, i);
        for (size_t left = MAX(recursion.cycle, 1); left > 0; left--)
            arrput(lines, ((struct line){.frame = shown[i++]}));
        if (recursion.repeats)
            arrput(lines, recursion);
        i += recursion.cycle * recursion.repeats;
    }
    return lines;
}

static const char *shared_value(thread_list group, size_t frame, size_t position)
{
    const char *first = group[0]->frames[frame].arguments[position].value;
    array_each(thread, group) {
        const struct dump_argument *arguments = (*thread)->frames[frame].arguments;
        const char *value = position < arrlenu(arguments) ? arguments[position].value : NULL;
        if (value != first && (!value || !first || strcmp(value, first) != 0))
            return "<varies>";
    }
    return first ? first : "<unavailable>";
}

/* Gives the width written. */
static int write_arguments(const struct dump_printer *printer, thread_list group, size_t frame)
{
    const struct dump_argument *arguments = group[0]->frames[frame].arguments;
    int width = 0;
    for (size_t i = 0; i < arrlenu(arguments); i++)
        width += fprintf(printer->stream, "%s%s=%s", i ? ", " : "(", arguments[i].name,
                         shared_value(group, frame, i));
    return arguments ? width + fprintf(printer->stream, ")") : 0;
}

static char *describe_source(const struct dump_frame *frame, bool full)
{
    const char *inlined = frame->is_inlined ? ", inlined" : "";
    if (frame->kind == CODE_KERNEL)
        return memory_copy_text("kernel");
    if (frame->file && frame->line)
        return memory_format("%s:%u%s", full ? frame->file : text_base_name(frame->file),
                             frame->line, inlined);
    bool says_module = frame->is_unnamed || !frame->module;
    return memory_format("%s%s", says_module ? "" : text_base_name(frame->module), inlined);
}

static void write_frame(const struct dump_printer *printer, thread_list group, size_t index)
{
    const struct dump_frame *frame = &group[0]->frames[index];
    fprintf(printer->stream, "%*s", INDENT, "");
    if (frame->kind == CODE_KERNEL || program_frames_is_standard_library(frame))
        dump_printer_print(printer, EMPHASIS_FAINT, "%s", frame->function);
    else
        fputs(frame->function, printer->stream);
    int width = (int)strlen(frame->function) + write_arguments(printer, group, index);
    SCOPED(pointer_free) char *source = describe_source(frame, printer->style.full);
    if (*source)
        dump_printer_print(printer, EMPHASIS_FAINT, "%*s  %s", MAX(NAME_WIDTH - width, 0), "",
                           source);
    fputc('\n', printer->stream);
}

static void write_line(const struct dump_printer *printer, thread_list group,
                       const struct line *line)
{
    if (!line->repeats)
        write_frame(printer, group, line->frame);
    else if (line->cycle == 1)
        fprintf(printer->stream, "%*s... that frame %zu more times\n", INDENT, "", line->repeats);
    else
        fprintf(printer->stream, "%*s... those %zu frames %zu more times\n", INDENT, "",
                line->cycle, line->repeats);
}

void stack_text_write(const struct dump_printer *printer, thread_list group)
{
    SCOPED(array_free) struct line *lines = choose_lines(group[0]->frames, printer->style.full);
    size_t count = arrlenu(lines);
    size_t skipped = count - dump_printer_limit(printer, count, LEAF_LINES + ROOT_LINES);
    for (size_t i = 0; i < count; i++) {
        if (skipped && i == LEAF_LINES) {
            fprintf(printer->stream, "%*s... %zu more lines; --full shows them\n", INDENT, "",
                    skipped);
            i += skipped;
        }
        write_line(printer, group, &lines[i]);
    }
    if (walk_end_is_cut(group[0]->walk_end))
        fprintf(printer->stream, "%*s[truncated: %s]\n", INDENT, "",
                walk_end_cause(group[0]->walk_end));
}
