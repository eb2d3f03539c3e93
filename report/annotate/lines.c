/* Rows of source: each sampled line, with its neighbours. */
#include "base/array.h"
#include "report/annotate/annotation.h"

enum { CONTEXT_LINES = 2 };

/* From `first` up to, but not including, `end`. A line with no text tells nothing. */
static void add_context(struct annotation *annotation, struct annotated_function *function,
                        const char *file, int64_t first, int64_t end)
{
    for (int64_t line = first < 1 ? 1 : first; line < end && line <= UINT32_MAX; line++) {
        char *source = source_files_line(&annotation->sources, file, (uint32_t)line);
        if (source)
            arrput(function->rows,
                   ((struct row){.file = file, .line = (uint32_t)line, .source = source}));
    }
}

static void add_site(struct annotation *annotation, struct annotated_function *function,
                     const struct site *site)
{
    const char *file = profile_string(annotation->profile, site->place.file);
    int64_t line = site->place.line, first = line - CONTEXT_LINES, end = line + CONTEXT_LINES + 1;

    /* A gap of one line is filled, since marking it would take a line too. */
    const struct row *last = function->rows ? &arrlast(function->rows) : NULL;
    if (last && last->file == file && first <= (int64_t)last->line + 2)
        first = (int64_t)last->line + 1;
    const struct site *next = site < &arrlast(function->sites) ? site + 1 : NULL;
    if (next && next->place.file == site->place.file && next->place.line < end)
        end = next->place.line;

    add_context(annotation, function, file, first, line);
    struct row row = {
        .cost = site->cost,
        .file = file,
        .line = site->place.line,
        .source = source_files_line(&annotation->sources, file, site->place.line),
        .calls = site->calls,
    };
    arrput(function->rows, row);
    add_context(annotation, function, file, line + 1, end);
}

void annotation_add_lines(struct annotation *annotation)
{
    array_each(function, annotation->functions)
        array_each(site, function->sites)
            add_site(annotation, function, site);
}
