#include "report/dump/stack.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"

enum { LONGEST_CYCLE = 16, FEWEST_REPEATS = 4, LEAF_LINES = 60, ROOT_LINES = 20 };
enum { INDENT = 4, NAME_WIDTH = 52 };

#define STARTS_WITH_ANY(text, prefixes) starts_with_any(text, prefixes, COUNT_OF(prefixes))

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(text, prefixes[i]))
            return true;
    return false;
}

/* Names and files count too, since templates and static links put such code in the program. */
static bool is_standard(const struct dump_frame *frame)
{
    static const char *const modules[] = {"libc.so", "libc-",     "libpthread", "libstdc++",
                                          "ld-",     "libc++.so", "libgcc_s",   "[vdso]"};
    static const char *const names[] = {
        "std::", "core::",   "alloc::",  "<std::",   "<core::",  "<alloc::",  "__",
        "_IO_",  "pthread_", "runtime.", "runtime/", "syscall.", "internal/", "sync."};
    static const char *const files[] = {"/usr/include/", "/rustc/"};
    return (frame->module && STARTS_WITH_ANY(text_base_name(frame->module), modules)) ||
           STARTS_WITH_ANY(frame->function, names) || STARTS_WITH_ANY(frame->file, files) ||
           (frame->file && strstr(frame->file, "/include/c++/")) ||
           strcmp(frame->function, "_start") == 0;
}

const struct dump_frame *stack_own_frame(const struct dump_thread *thread)
{
    const struct dump_frame *leaf = NULL, *in_library = NULL;
    array_each(frame, thread->frames) {
        if (frame->kind == CODE_KERNEL)
            continue;
        if (!leaf)
            leaf = frame;
        if (is_standard(frame))
            continue;
        if (frame->kind == CODE_PROGRAM || frame->kind == CODE_JIT)
            return frame;
        if (!in_library)
            in_library = frame;
    }
    return in_library ? in_library : leaf;
}

/* A frame to show, or a note in place of `repeats` further turns of the last `cycle` frames. */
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
        if (full || !frames[i].is_inlined || !is_standard(&frames[i]))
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
static int write_arguments(const struct page *page, thread_list group, size_t frame)
{
    const struct dump_argument *arguments = group[0]->frames[frame].arguments;
    int width = 0;
    for (size_t i = 0; i < arrlenu(arguments); i++)
        width += fprintf(page->stream, "%s%s=%s", i ? ", " : "(", arguments[i].name,
                         shared_value(group, frame, i));
    return arguments ? width + fprintf(page->stream, ")") : 0;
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

static void write_frame(const struct page *page, thread_list group, size_t index)
{
    const struct dump_frame *frame = &group[0]->frames[index];
    fprintf(page->stream, "%*s", INDENT, "");
    if (frame->kind == CODE_KERNEL || is_standard(frame))
        page_print(page, INK_FAINT, "%s", frame->function);
    else
        fputs(frame->function, page->stream);
    int width = (int)strlen(frame->function) + write_arguments(page, group, index);
    SCOPED(pointer_free) char *source = describe_source(frame, page->style.full);
    if (*source)
        page_print(page, INK_FAINT, "%*s  %s", MAX(NAME_WIDTH - width, 0), "", source);
    fputc('\n', page->stream);
}

static void write_line(const struct page *page, thread_list group, const struct line *line)
{
    if (!line->repeats)
        write_frame(page, group, line->frame);
    else if (line->cycle == 1)
        fprintf(page->stream, "%*s... that frame %zu more times\n", INDENT, "", line->repeats);
    else
        fprintf(page->stream, "%*s... those %zu frames %zu more times\n", INDENT, "", line->cycle,
                line->repeats);
}

void stack_write(const struct page *page, thread_list group)
{
    SCOPED(array_free) struct line *lines = choose_lines(group[0]->frames, page->style.full);
    size_t count = arrlenu(lines);
    size_t skipped = count - page_limit(page, count, LEAF_LINES + ROOT_LINES);
    for (size_t i = 0; i < count; i++) {
        if (skipped && i == LEAF_LINES) {
            fprintf(page->stream, "%*s... %zu more lines; --full shows them\n", INDENT, "",
                    skipped);
            i += skipped;
        }
        write_line(page, group, &lines[i]);
    }
    if (walk_end_is_cut(group[0]->walk_end))
        fprintf(page->stream, "%*s[truncated: %s]\n", INDENT, "",
                walk_end_cause(group[0]->walk_end));
}
