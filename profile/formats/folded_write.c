#include <math.h>
#include <string.h>

#include "base/array.h"
#include "profile/formats/folded.h"

struct line {
    const char *stack;
    double weight;
};

/* The format has no escapes: a semicolon would split the frame, and a last word that is a number
 * would read as the first count of a two-count line. */
static void append_frame(char **text, const char *name)
{
    size_t size = strlen(name);
    char *copy = memcpy(arraddnptr(*text, size + 1), name, size + 1);
    for (char *semicolon = copy; (semicolon = strchr(semicolon, ';'));)
        *semicolon = ':';
    char *space = strrchr(copy, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
    copy[size] = ';';
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(((const struct line *)left)->stack, ((const struct line *)right)->stack);
}

/* One line for each distinct text, which `texts` owns. */
static struct line *gather_lines(const struct view *view, struct interner *texts)
{
    size_t stack_count = interner_count(&view->stacks);
    SCOPED(pointer_free) double *weights = memory_allocate(stack_count, sizeof *weights);
    for (size_t i = 0; i < arrlenu(view->sample_stacks); i++)
        weights[view->sample_stacks[i]] += view->profile->samples[i].weight;

    struct line *lines = NULL;
    SCOPED(array_free) char *text = NULL;
    for (uint32_t id = 0; id < stack_count; id++) {
        struct view_stack stack = view_stack(view, id);
        array_clear(text);
        for (size_t i = 0; i < stack.depth; i++)
            append_frame(&text, view->frames[view_entry_frame(stack.entries[i])].name);
        uint32_t line = interner_add(texts, text, arrlenu(text) - 1);
        if (line < arrlenu(lines))
            lines[line].weight += weights[id];
        else
            arrput(lines, ((struct line){texts->entries[line].bytes, weights[id]}));
    }
    return lines;
}

void folded_write(FILE *stream, const struct view *view)
{
    SCOPED(interner_clear) struct interner texts = {0};
    SCOPED(array_free) struct line *lines = gather_lines(view, &texts);
    array_sort(lines, compare_lines);

    /* Carry each rounding error to the next line, so that callers' totals stay right too. */
    double remainder = 0;
    array_each(line, lines) {
        double exact = profile_count_of(view->profile, line->weight) + remainder;
        double count = floor(exact + 0.5);
        remainder = exact - count;
        if (count > 0)
            fprintf(stream, "%s %.0f\n", line->stack, count);
    }
}
