/* Rows of machine code: the whole of each function, or cold part, in which a sample lies. */
#include "base/array.h"
#include "report/annotate/annotation.h"

enum { CONTEXT_INSTRUCTIONS = 6, SHORTEST_ELISION = 8 };

static struct disassembly *read_code(const struct annotation *annotation, uint32_t id,
                                     const struct wanted_address *wanted, struct error *error)
{
    const struct profile *profile = annotation->profile;
    const struct profile_mapping *mapping = &profile->mappings[id];
    if (!mapping->path || mapping->kind == CODE_KERNEL || mapping->kind == CODE_JIT ||
        language_name(mapping->kind)) {
        error_format(error, "no file holds the instructions of %s; leave out --asm",
                     mapping->kind == CODE_KERNEL   ? "the kernel's frames"
                     : mapping->kind == CODE_JIT    ? "code that was generated at run time"
                     : language_name(mapping->kind) ? "interpreted code"
                                                    : "frames that the input only names");
        return NULL;
    }
    return disassembly_create(profile_string(profile, mapping->path),
                              profile_string(profile, mapping->build_id), annotation->search,
                              wanted, arrlenu(wanted), error);
}

/* A pattern can match in many modules, so this fails only if the code of none can be read. */
static bool read_all_code(struct annotation *annotation, struct error *error)
{
    size_t mappings = arrlenu(annotation->profile->mappings);
    SCOPED(pointer_free) struct wanted_address **wanted = memory_allocate(mappings, sizeof *wanted);
    array_each(function, annotation->functions)
        array_each(site, function->sites)
            arrput(wanted[site->place.mapping],
                   ((struct wanted_address){{site->place.address}, site->is_leaf}));

    bool has_code = false, has_trouble = false;
    for (uint32_t id = 0; id < mappings; id++) {
        struct error problem;
        struct disassembly *code =
            wanted[id] ? read_code(annotation, id, wanted[id], &problem) : NULL;
        arrput(annotation->code, code);
        has_code |= code != NULL;
        if (wanted[id] && !code) {
            if (has_trouble)
                warner_say(annotation->options->warner, "%s", error->message);
            *error = problem;
            has_trouble = true;
        }
        arrfree(wanted[id]);
    }
    if (has_code && has_trouble)
        warner_say(annotation->options->warner, "%s", error->message);
    return has_code;
}

static const struct listed_instruction *instruction_of(const struct annotation *annotation,
                                                       const struct site *site)
{
    const struct disassembly *code = annotation->code[site->place.mapping];
    return code ? disassembly_find(code, (struct file_address){site->place.address}) : NULL;
}

/* Adds the part that holds `site`, and gives the first site past it. */
static const struct site *add_part(const struct annotation *annotation,
                                   struct annotated_function *function, const struct site *site,
                                   struct row blank)
{
    uint32_t mapping = site->place.mapping;
    const struct listed_instruction *all = annotation->code[mapping]->instructions;
    const struct listed_instruction *at = instruction_of(annotation, site);
    uint64_t part = at->part.value;
    while (at > all && at[-1].part.value == part)
        at--;
    for (; at < all + arrlenu(all) && at->part.value == part; at++) {
        struct row row = blank;
        row.instruction = at;
        row.address = at->address.value;
        row.file = at->file;
        row.line = at->line;
        for (; site <= &arrlast(function->sites) && site->place.mapping == mapping &&
               instruction_of(annotation, site) == at;
             site++) {
            row.cost.self += site->cost.self;
            row.cost.inlined += site->cost.inlined;
            row.cost.total += site->cost.total;
        }
        arrput(function->rows, row);
    }
    return site;
}

static void add_rows(const struct annotation *annotation, struct annotated_function *function)
{
    const struct profile *profile = annotation->profile;
    for (const struct site *site = function->sites; site <= &arrlast(function->sites);) {
        struct row row = {.file = "",
                          .module =
                              profile_string(profile, profile->mappings[site->place.mapping].path)};
        if (instruction_of(annotation, site)) {
            site = add_part(annotation, function, site, row);
            continue;
        }
        row.address = site->place.address;
        row.cost = site->cost;
        arrput(function->rows, row);
        site++;
    }
}

static bool are_in_one_part(const struct row *a, const struct row *b)
{
    return a->instruction && b->instruction && a->module == b->module &&
           a->instruction->part.value == b->instruction->part.value;
}

static void elide_cold_stretches(struct row *rows)
{
    size_t count = arrlenu(rows);
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        if (rows[first].cost.total != 0)
            continue;
        while (end < count && rows[end].cost.total == 0 &&
               are_in_one_part(&rows[first], &rows[end]))
            end++;
        bool follows_sample = first > 0 && are_in_one_part(&rows[first - 1], &rows[first]);
        bool leads_to_sample = end < count && are_in_one_part(&rows[first], &rows[end]);
        size_t head = follows_sample ? CONTEXT_INSTRUCTIONS : 0;
        size_t tail = leads_to_sample ? CONTEXT_INSTRUCTIONS : 0;
        if (end - first >= head + SHORTEST_ELISION + tail)
            for (size_t i = first + head; i < end - tail; i++)
                rows[i].is_elided = true;
    }
}

bool annotation_add_instructions(struct annotation *annotation, struct error *error)
{
    if (!read_all_code(annotation, error))
        return false;
    array_each(function, annotation->functions) {
        add_rows(annotation, function);
        elide_cold_stretches(function->rows);
        array_each(row, function->rows)
            if (!row->is_elided || annotation->printer.options.json)
                row->source = source_files_line(&annotation->sources, row->file, row->line);
    }
    return true;
}
