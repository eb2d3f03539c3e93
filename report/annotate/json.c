#include <inttypes.h>
#include <jansson.h>

#include "base/array.h"
#include "base/text.h"
#include "report/annotate/annotation.h"

static json_t *samples_json(const struct annotation *annotation, double weight)
{
    double all = annotation->printer.blocks.total;
    return printer_json_samples(&annotation->printer,
                                (struct estimate){.value = all > 0 ? weight / all : 0});
}

static json_t *text_or_null(const char *raw)
{
    SCOPED(pointer_free) char *text = text_clean(raw);
    return *text ? json_string(text) : json_null();
}

static json_t *calls_json(const struct annotation *annotation, const struct row *row)
{
    json_t *list = json_array();
    array_each(call, row->calls)
        json_array_append_new(
            list, json_pack("{soso}", "name",
                            text_or_null(profile_string(annotation->profile, call->name)),
                            "samples", samples_json(annotation, call->weight)));
    return list;
}

static json_t *instruction_json(const struct row *row)
{
    static const struct listed_instruction unknown = {.text = "", .target = "", .inlined = ""};
    const struct listed_instruction *instruction = row->instruction ? row->instruction : &unknown;
    return json_pack("{sososososo}", "module", text_or_null(row->module), "address",
                     json_sprintf("0x%" PRIx64, row->address), "text",
                     text_or_null(instruction->text), "target", text_or_null(instruction->target),
                     "inlined_function", text_or_null(instruction->inlined));
}

static json_t *row_json(const struct annotation *annotation, const struct row *row)
{
    json_t *object = json_pack("{sososs?sososo}", "file", text_or_null(row->file), "line",
                               row->line ? json_integer(row->line) : json_null(), "source",
                               row->source, "self", samples_json(annotation, row->cost.self),
                               "inlined", samples_json(annotation, row->cost.inlined), "total",
                               samples_json(annotation, row->cost.total));
    if (annotation->options->instructions)
        json_object_update_new(object, instruction_json(row));
    else
        json_object_set_new(object, "inlined_calls", calls_json(annotation, row));
    return object;
}

static json_t *function_json(const struct annotation *annotation,
                             const struct annotated_function *function)
{
    json_t *rows = json_array();
    array_each(row, function->rows)
        json_array_append_new(rows, row_json(annotation, row));
    struct frame_share share = function->share;
    const struct printer *printer = &annotation->printer;
    return json_pack("{sssosososososo}", "name", function->name, "self",
                     printer_json_samples(printer, share.self), "total",
                     printer_json_samples(printer, share.total), "self_error",
                     printer_json_error(printer, share.self), "total_error",
                     printer_json_error(printer, share.total), "inlined",
                     samples_json(annotation, function->sum.inlined),
                     annotation->options->instructions ? "instructions" : "lines", rows);
}

void annotation_write_json(const struct annotation *annotation)
{
    const struct printer *printer = &annotation->printer;
    printer_json_begin(printer, NULL, "functions");
    for (size_t i = 0; i < arrlenu(annotation->functions); i++)
        printer_json_row(printer, i, function_json(annotation, &annotation->functions[i]));
    printer_json_end(printer);
}
