#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "report/annotate/annotation.h"

/* The three columns of shares, left empty. */
#define NO_SHARES "                        "

static double percent_of(const struct annotation *annotation, double weight)
{
    return annotation->printer.blocks.total > 0 ? 100 * weight / annotation->printer.blocks.total
                                                : 0;
}

static void write_cost(FILE *stream, const struct annotation *annotation, struct cost cost)
{
    const double weights[] = {cost.self, cost.inlined, cost.total};
    for (size_t i = 0; i < COUNT_OF(weights); i++) {
        double percent = percent_of(annotation, weights[i]);
        if (percent < 0.05)
            fprintf(stream, "%8s", percent > 0 ? "<0.1%" : "");
        else
            fprintf(stream, "%7.1f%%", percent);
    }
}

static void write_estimate(FILE *stream, const char *label, struct estimate estimate)
{
    fprintf(stream, "%s %.1f%%", label, 100 * estimate.value);
    if (!isnan(estimate_error(estimate)))
        fprintf(stream, " ±%.1f", 100 * estimate_error(estimate));
}

static void write_heading(FILE *stream, const struct annotation *annotation,
                          const struct annotated_function *function)
{
    printer_printf(&annotation->printer, PRINTER_BOLD, "%s", function->name);
    write_estimate(stream, ": self", function->share.self);
    write_estimate(stream, ", total", function->share.total);
    fputc('\n', stream);
    double inlined = percent_of(annotation, function->sum.inlined);
    if (inlined > 0 && annotation->printer.view->options.no_inline)
        fprintf(stream, "Self includes %.1f%% in calls inlined into it.\n", inlined);
    else if (inlined > 0)
        fprintf(stream,
                "Another %.1f%% is in calls inlined into it, which --no-inline counts as self.\n",
                inlined);
    fprintf(stream, "\n%8s%8s%8s\n", "self", "inlined", "total");
}

static void write_line(FILE *stream, const struct annotation *annotation, const struct row *row,
                       const struct row *previous)
{
    SCOPED(pointer_free) char *file = text_clean(*row->file ? row->file : "(unknown file)");
    if (row->line && (!previous || previous->file != row->file))
        fprintf(stream, NO_SHARES "  %s\n", file);
    else if (row->line && row->line != previous->line + 1)
        fprintf(stream, NO_SHARES "  %5s\n", "...");

    write_cost(stream, annotation, row->cost);
    const char *source = row->source ? row->source : "";
    if (row->line)
        fprintf(stream, "  %5" PRIu32 "%s%s\n", row->line, *source ? "  " : "", source);
    else
        fputs("  (code with no line; --asm shows it)\n", stream);
    array_each(call, row->calls) {
        SCOPED(pointer_free)
        char *name = text_clean(profile_string(annotation->profile, call->name));
        fprintf(stream, NO_SHARES "         ^ %.1f%% in inlined %s\n",
                percent_of(annotation, call->weight), name);
    }
}

static void write_origin(FILE *stream, const struct row *row)
{
    SCOPED(pointer_free) char *file = text_clean(text_base_name(row->file));
    if (row->line)
        fprintf(stream, NO_SHARES "  %s:%" PRIu32, file, row->line);
    else
        fputs(NO_SHARES "  (no line)", stream);
    if (*row->instruction->inlined)
        fprintf(stream, " (inlined %s)", row->instruction->inlined);
    if (row->source)
        fprintf(stream, "  %s", row->source + strspn(row->source, " "));
    fputc('\n', stream);
}

static bool starts_part(const struct row *row, const struct row *previous)
{
    if (!previous || previous->module != row->module || !previous->instruction != !row->instruction)
        return true;
    return row->instruction && row->instruction->part.value != previous->instruction->part.value;
}

static void write_part_heading(FILE *stream, const struct row *row)
{
    SCOPED(pointer_free) char *module = text_clean(*row->module ? row->module : "(no file)");
    if (row->instruction)
        fprintf(stream, NO_SHARES "  %s, at 0x%" PRIx64 " in %s\n", row->instruction->function,
                row->address, module);
    else
        fprintf(stream, NO_SHARES "  %s\n", module);
}

/* `previous` is the row just above in the same part, if that is shown. */
static void write_instruction(FILE *stream, const struct annotation *annotation,
                              const struct row *row, const struct row *previous)
{
    const struct listed_instruction *instruction = row->instruction;
    if (instruction && (previous ? previous->line != row->line || previous->file != row->file ||
                                       previous->instruction->inlined != instruction->inlined
                                 : row->line != 0))
        write_origin(stream, row);
    write_cost(stream, annotation, row->cost);
    fprintf(stream, "  %8" PRIx64 "  %s", row->address,
            instruction ? instruction->text : "(instruction not found)");
    if (instruction && *instruction->target)
        fprintf(stream, " <%s>", instruction->target);
    fputc('\n', stream);
}

static void write_instructions(FILE *stream, const struct annotation *annotation,
                               const struct row *rows)
{
    size_t elided = 0;
    array_each(row, rows) {
        const struct row *previous = row > rows ? row - 1 : NULL;
        if (starts_part(row, previous)) {
            write_part_heading(stream, row);
            previous = NULL;
        }
        elided = row->is_elided ? elided + 1 : 0;
        if (!elided) {
            write_instruction(stream, annotation, row,
                              previous && !previous->is_elided ? previous : NULL);
        } else if (row == &arrlast(rows) || !row[1].is_elided || starts_part(row + 1, row)) {
            fprintf(stream, NO_SHARES "  %8s  %zu instructions with no samples\n", "...", elided);
            elided = 0;
        }
    }
}

void annotation_write_text(const struct annotation *annotation)
{
    FILE *stream = annotation->printer.stream;
    printer_write_heading(&annotation->printer);
    if (annotation->options->instructions)
        fputs("A sample often lands one instruction after the slow one.\n\n", stream);
    array_each(function, annotation->functions) {
        if (function > annotation->functions)
            fputc('\n', stream);
        write_heading(stream, annotation, function);
        if (annotation->options->instructions)
            write_instructions(stream, annotation, function->rows);
        else
            array_each(row, function->rows)
                write_line(stream, annotation, row, row > function->rows ? row - 1 : NULL);
        if (function->sum.self + function->sum.inlined > 0) {
            write_cost(stream, annotation, function->sum);
            fputs("  sum of the rows\n", stream);
        }
    }
}
