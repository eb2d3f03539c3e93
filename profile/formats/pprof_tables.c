#include "profile/formats/pprof_tables.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "profile/formats/pprof_words.h"

/* A view spells a name out for each location that has it. */
enum { SPELLED_LIMIT_MIB = 1024 };

static int by_id(const void *left, const void *right)
{
    return COMPARE(((const struct pprof_id *)left)->id, ((const struct pprof_id *)right)->id);
}

static struct pprof_id *find(struct pprof_id *ids, uint64_t id)
{
    if (id - 1 < arrlenu(ids) && ids[id - 1].id == id)
        return &ids[id - 1];
    return ids ? bsearch(&(struct pprof_id){.id = id}, ids, arrlenu(ids), sizeof *ids, by_id)
               : NULL;
}

static bool resolve(struct pprof_id *ids, const char *what, uint64_t id, uint32_t *position,
                    struct error *error)
{
    const struct pprof_id *found = find(ids, id);
    if (!found)
        return error_set(error, "it is cut short or damaged: %s %" PRIu64 " is missing", what, id);
    *position = found->position;
    return true;
}

bool pprof_tables_location(const struct pprof_tables *tables, uint64_t id, uint32_t *location,
                           struct error *error)
{
    return resolve(tables->locations, "location", id, location, error);
}

bool pprof_tables_string(const struct pprof_tables *tables, uint64_t position, string_id *string,
                         struct error *error)
{
    if (position >= arrlenu(tables->strings))
        return error_set(error, "it is cut short or damaged: string %" PRIu64 " is missing",
                         position);
    *string = tables->strings[position];
    return true;
}

static bool sort_ids(struct pprof_id *ids, const char *what, struct error *error)
{
    array_sort(ids, by_id);
    uint64_t previous = 0;
    array_each(entry, ids) {
        if (entry->id == previous)
            return error_set(error, "it is damaged: %s id %" PRIu64 " is %s", what, entry->id,
                             entry->id ? "used twice" : "not allowed");
        previous = entry->id;
    }
    return true;
}

static bool index_entries(struct pprof_tables *tables, struct error *error)
{
    const Pprof__Profile *file = tables->file;
    if (!file->n_strings || file->strings[0].len)
        return error_set(error, "it is cut short or damaged: it has no proper table of strings");
    for (size_t i = 0; i < file->n_strings; i++) {
        const char *text = file->strings[i].len ? (const char *)file->strings[i].data : "";
        arrput(tables->strings,
               profile_add_bytes(tables->profile, text, strnlen(text, file->strings[i].len)));
    }
    for (uint32_t i = 0; i < file->n_mappings; i++)
        arrput(tables->mappings, ((struct pprof_id){file->mappings[i]->id, i, 0}));
    for (uint32_t i = 0; i < file->n_functions; i++)
        arrput(tables->functions, ((struct pprof_id){file->functions[i]->id, i, 0}));
    for (uint32_t i = 0; i < file->n_locations; i++)
        arrput(tables->locations, ((struct pprof_id){file->locations[i]->id, i, 0}));
    return sort_ids(tables->mappings, "mapping", error) &&
           sort_ids(tables->functions, "function", error) &&
           sort_ids(tables->locations, "location", error);
}

static const char *after(const char *text, const char *start)
{
    size_t size = strlen(start);
    return strncmp(text, start, size) == 0 ? text + size : NULL;
}

static void attach_note(struct pprof_tables *tables, struct pprof_id *ids, const char *text)
{
    char *end;
    struct pprof_id *entry = find(ids, strtoull(text, &end, 10));
    if (entry && *end == '\n')
        entry->note = profile_add_string(tables->profile, end + 1);
}

/* The value of an entry's note, or "" if that was written for an entry of another name. */
static const char *note_for(const struct profile *profile, string_id note, string_id name)
{
    const char *rest =
        note ? after(profile_string(profile, note), profile_string(profile, name)) : NULL;
    return rest && *rest == '\n' ? rest + 1 : "";
}

static bool read_note(struct pprof_tables *tables, const char *note, struct error *error)
{
    const char *rest;
    if ((rest = after(note, PPROF_NOTE_VERSION))) {
        if (strtol(rest, NULL, 10) > PPROF_VERSION)
            return error_set(
                error, "it has format %.20s, and this release reads up to %d; upgrade stacktap",
                rest, PPROF_VERSION);
        tables->is_ours = true;
    } else if ((rest = after(note, PPROF_NOTE_COMMAND))) {
        tables->command = profile_add_string(tables->profile, rest);
    } else if ((rest = after(note, PPROF_NOTE_ALIASES))) {
        attach_note(tables, tables->functions, rest);
    } else if ((rest = after(note, PPROF_NOTE_KIND))) {
        attach_note(tables, tables->mappings, rest);
    }
    return true;
}

static bool read_notes(struct pprof_tables *tables, struct error *error)
{
    const struct profile *profile = tables->profile;
    SCOPED(pointer_free)
    bool *seen = memory_allocate(interner_count(&profile->strings), sizeof *seen);
    for (size_t i = 0; i < tables->file->n_comment_texts; i++) {
        string_id note;
        if (!pprof_tables_string(tables, tables->file->comment_texts[i], &note, error) ||
            (!seen[note] && !read_note(tables, profile_string(profile, note), error)))
            return false;
        seen[note] = true;
    }
    return true;
}

static bool add_mapping(struct pprof_tables *tables, struct pprof_id *id, struct error *error)
{
    const Pprof__Mapping *entry = tables->file->mappings[id->position];
    struct profile_mapping mapping = {
        .start = entry->start, .limit = entry->limit, .file_offset = entry->file_offset};
    if (!pprof_tables_string(tables, entry->path_text, &mapping.path, error) ||
        !pprof_tables_string(tables, entry->build_id_text, &mapping.build_id, error))
        return false;
    const char *name = note_for(tables->profile, id->note, mapping.path);
    for (enum code_kind kind = CODE_UNKNOWN; kind <= CODE_JIT; kind++)
        if (strcmp(name, pprof_kind_name(kind)) == 0)
            mapping.kind = kind;
    id->position = profile_add_mapping(tables->profile, mapping);
    return true;
}

static uint32_t line_number(int64_t line)
{
    return line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
}

static bool add_function(struct pprof_tables *tables, struct pprof_id *id, struct error *error)
{
    const Pprof__Function *entry = tables->file->functions[id->position];
    struct profile *profile = tables->profile;
    struct profile_function function = {.start_line = line_number(entry->start_line)};
    if (!pprof_tables_string(tables, entry->name_text, &function.name, error) ||
        !pprof_tables_string(tables, entry->system_name_text, &function.system_name, error) ||
        !pprof_tables_string(tables, entry->file_text, &function.file, error))
        return false;
    function.aliases = profile_add_string(profile, note_for(profile, id->note, function.name));
    if (!function.name)
        function.name = function.system_name;
    id->position = profile_add_function(profile, function);
    return true;
}

static bool add_location(struct pprof_tables *tables, struct pprof_id *id, size_t *spelled,
                         struct error *error)
{
    const Pprof__Location *entry = tables->file->locations[id->position];
    struct profile *profile = tables->profile;
    const struct interned *strings = profile->strings.entries;
    struct profile_location location = {.address = entry->address};
    if (entry->mapping_id &&
        !resolve(tables->mappings, "mapping", entry->mapping_id, &location.mapping, error))
        return false;
    *spelled += strings[profile->mappings[location.mapping].path].size;
    SCOPED(array_free) struct profile_line *lines = NULL;
    for (size_t i = 0; i < entry->n_lines; i++) {
        struct profile_line line = {.line = line_number(entry->lines[i]->line)};
        if (!resolve(tables->functions, "function", entry->lines[i]->function_id, &line.function,
                     error))
            return false;
        const struct profile_function *function = &profile->functions[line.function];
        *spelled += strings[function->name].size + strings[function->file].size;
        arrput(lines, line);
    }
    if (*spelled > (size_t)SPELLED_LIMIT_MIB << 20)
        return error_set(error, "its locations' names come to over %d MiB, which is the limit",
                         SPELLED_LIMIT_MIB);
    location.lines = profile_add_lines(profile, lines, arrlenu(lines));
    id->position = profile_add_location(profile, location);
    return true;
}

bool pprof_tables_load(struct pprof_tables *tables, struct error *error)
{
    if (!index_entries(tables, error) || !read_notes(tables, error))
        return false;
    array_each(id, tables->mappings)
        if (!add_mapping(tables, id, error))
            return false;
    array_each(id, tables->functions)
        if (!add_function(tables, id, error))
            return false;
    size_t spelled = 0;
    array_each(id, tables->locations)
        if (!add_location(tables, id, &spelled, error))
            return false;
    return true;
}

void pprof_tables_clear(struct pprof_tables *tables)
{
    arrfree(tables->strings);
    arrfree(tables->mappings);
    arrfree(tables->functions);
    arrfree(tables->locations);
}
