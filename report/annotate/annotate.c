#include "report/annotate.h"

#include "base/array.h"
#include "report/annotate/annotation.h"

static void annotation_clear(struct annotation *annotation)
{
    array_each(function, annotation->functions) {
        array_each(site, function->sites)
            arrfree(site->calls);
        array_each(row, function->rows)
            free(row->source);
        arrfree(function->sites);
        arrfree(function->rows);
    }
    arrfree(annotation->functions);
    array_each(code, annotation->code)
        disassembly_destroy(*code);
    arrfree(annotation->code);
    source_files_clear(&annotation->sources);
}

static bool has_places(const struct profile *profile)
{
    for (uint32_t i = 0; i < arrlenu(profile->locations); i++) {
        struct profile_lines lines = profile_lines(profile, i);
        if (profile->locations[i].address || (lines.count && lines.lines->line))
            return true;
    }
    return false;
}

bool annotate_write(const struct printer *printer, const struct annotate_options *options,
                    const struct debug_search *search, struct error *error)
{
    const struct profile *profile = printer->view->profile;
    if (profile->samples && !has_places(profile))
        return error_set(error, "--annotate needs addresses or lines, and this input has only "
                                "names, as folded text does; record with -o FILE.pb.gz");
    struct view_options plain = printer->view->options;
    plain.lines = plain.threads = false;
    OWNED(view) *view = view_create(profile, &plain, error);
    SCOPED(annotation_clear)
    struct annotation annotation = {
        .profile = profile,
        .options = options,
        .search = search,
        .printer = {printer->stream, view, printer->blocks, printer->options, NULL},
        .sources = {.directories = options->source_directories,
                    .recorded = profile->start_time,
                    .warner = options->warner},
    };
    if (!view || !annotation_add_costs(&annotation, error))
        return false;
    if (!options->instructions)
        annotation_add_lines(&annotation);
    else if (!annotation_add_instructions(&annotation, error))
        return false;
    (printer->options.json ? annotation_write_json : annotation_write_text)(&annotation);
    return true;
}
