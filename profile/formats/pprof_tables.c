#include "profile/formats/pprof_tables.h"

#include <inttypes.h>
#include <string.h>

#include "base/sorted.h"
#include "base/text.h"
#include "profile/formats/pprof.h"

/* Bounds the memory of a view, which may copy a name for each location that has it. */
enum { NAMES_LIMIT_MIB = 1024 };

enum { TABLE_BUDGET_MIB = 512, ENTRY_COST = 64 };

/* Entries are limited, since two bytes of a crafted file can make us allocate a whole one. */
static bool admit_entry(struct pprof_file *file, struct error *error)
{
    return ++file->entry_count <= ((size_t)TABLE_BUDGET_MIB << 20) / ENTRY_COST ||
           error_set(error, "decoding its tables takes over %d MiB, which is the limit",
                     TABLE_BUDGET_MIB);
}

static bool is_message_or_string(uint64_t id)
{
    return id <= FILE_STRING || id == FILE_PERIOD_TYPE;
}

static bool is_number(uint64_t id)
{
    return id == FILE_TIME || id == FILE_DURATION || id == FILE_PERIOD || id == FILE_DEFAULT_TYPE;
}

static bool split_file(struct pprof_file *file, const char *bytes, size_t size, struct error *error)
{
    struct span rest = {(const uint8_t *)bytes,
                        size ? (const uint8_t *)bytes + size : (const uint8_t *)bytes};
    for (struct wire_field field; rest.start != rest.end;) {
        const uint8_t *start = rest.start;
        bool is_whole = wire_take_field(&rest, &field);
        if (!field.id || !wire_is_varying(&field))
            return error_set(error, "it is damaged: it has a field that pprof's format does not");
        if (!is_whole)
            return error_set(error, "it is cut short or damaged: a field runs past its end");
        if (field.type == WIRE_NUMBER ? is_message_or_string(field.id) : is_number(field.id))
            return pprof_fail_tables(error);
        if (field.id == FILE_SAMPLE) {
            file->samples =
                (struct span){file->samples.start ? file->samples.start : start, rest.start};
        } else if (is_number(field.id)) {
            file->numbers[field.id] = field.number;
        } else if (is_message_or_string(field.id) || field.id == FILE_COMMENT) {
            if (!admit_entry(file, error))
                return false;
            arrput(file->entries[field.id], field.bytes);
        }
    }
    return true;
}

DEFINE_ORDER(by_id, struct pprof_id, id)

static struct pprof_id *find(struct pprof_id *ids, uint64_t id)
{
    return array_find(ids, &(struct pprof_id){.id = id}, by_id);
}

bool pprof_tables_search(struct pprof_id *ids, const char *what, uint64_t id, uint32_t *position,
                         struct error *error)
{
    const struct pprof_id *found = find(ids, id);
    if (!found)
        return error_set(error, "it is cut short or damaged: %s %" PRIu64 " is missing", what, id);
    *position = found->position;
    return true;
}

bool pprof_tables_text(const struct pprof_tables *tables, uint64_t position, struct span *text,
                       struct error *error)
{
    if (position >= arrlenu(tables->file.entries[FILE_STRING]))
        return error_set(error, "it is cut short or damaged: string %" PRIu64 " is missing",
                         position);
    *text = tables->file.entries[FILE_STRING][position];
    return true;
}

bool pprof_tables_string(struct pprof_tables *tables, uint64_t position, string_id *string,
                         struct error *error)
{
    struct span span;
    if (!pprof_tables_text(tables, position, &span, error))
        return false;
    const char *text = (const char *)span.start;
    if (!tables->strings[position] && span_size(span))
        tables->strings[position] =
            profile_add_bytes(tables->profile, text, strnlen(text, span_size(span)));
    *string = tables->strings[position];
    return true;
}

static bool index_entries(const struct span *entries, const char *what, struct pprof_id **ids,
                          struct error *error)
{
    bool is_sorted = true;
    uint64_t previous = 0;
    for (uint32_t i = 0; i < arrlenu(entries); i++) {
        struct wire_field field = {0};
        for (struct span rest = entries[i]; field.id != ENTRY_ID && rest.start < rest.end;)
            if (!wire_take_field(&rest, &field))
                return pprof_fail_tables(error);
        uint64_t id = field.id == ENTRY_ID ? field.number : 0;
        is_sorted &= id > previous;
        previous = id;
        arrput(*ids, ((struct pprof_id){id, i, 0}));
    }
    if (is_sorted)
        return true;
    array_sort(*ids, by_id);
    previous = 0;
    array_each(entry, *ids) {
        if (entry->id == previous)
            return error_set(error, "it is damaged: %s id %" PRIu64 " is %s", what, entry->id,
                             entry->id ? "used twice" : "not allowed");
        previous = entry->id;
    }
    return true;
}

static bool index_tables(struct pprof_tables *tables, struct error *error)
{
    struct span *const *entries = tables->file.entries;
    if (!entries[FILE_STRING] || span_size(entries[FILE_STRING][0]))
        return error_set(error, "it is cut short or damaged: it has no proper table of strings");
    tables->strings = memory_allocate(arrlenu(entries[FILE_STRING]), sizeof *tables->strings);
    return index_entries(entries[FILE_MAPPING], "mapping", &tables->mappings, error) &&
           index_entries(entries[FILE_FUNCTION], "function", &tables->functions, error) &&
           index_entries(entries[FILE_LOCATION], "location", &tables->locations, error);
}

static const char *after(const char *text, const char *start)
{
    return text_starts_with(text, start) ? text + strlen(start) : NULL;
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

/* A second note of a kind means that another tool has merged files, and neither holds for all. */
static void keep_if_first(char **kept, const char *text)
{
    SCOPED(pointer_free) char *earlier = *kept;
    *kept = memory_copy_text(earlier ? "" : text);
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
        tables->has_queued = strtol(rest, NULL, 10) > 1;
    } else if ((rest = after(note, PPROF_NOTE_RESOURCES))) {
        keep_if_first(&tables->resources, rest);
    } else if ((rest = after(note, PPROF_NOTE_TIMELINE))) {
        keep_if_first(&tables->timeline, rest);
    } else if (after(note, PPROF_NOTE_LACKS_QUEUED)) {
        tables->lacks_queued = true;
    } else if (after(note, PPROF_NOTE_LACKS_STATES)) {
        tables->lacks_states = true;
    } else if (after(note, PPROF_NOTE_LACKS_STACKS)) {
        tables->lacks_stacks = true;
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
    SCOPED(pointer_free)
    bool *seen = memory_allocate(arrlenu(tables->file.entries[FILE_STRING]), sizeof *seen);
    array_each(list, tables->file.entries[FILE_COMMENT]) {
        for (struct span rest = *list, text; rest.start < rest.end;) {
            uint64_t position;
            if (!span_take_varint(&rest, &position))
                return pprof_fail_tables(error);
            if (!pprof_tables_text(tables, position, &text, error))
                return false;
            if (seen[position])
                continue;
            seen[position] = true;
            SCOPED(pointer_free) char *note = memory_allocate(span_size(text) + 1, 1);
            if (!read_note(tables, memcpy(note, text.start, span_size(text)), error))
                return false;
        }
    }
    return true;
}

static bool add_mapping(struct pprof_tables *tables, struct pprof_id *id, struct error *error)
{
    uint64_t entry[MAPPING_FIELDS] = {0};
    if (!wire_read_numbers(tables->file.entries[FILE_MAPPING][id->position], entry, MAPPING_FIELDS))
        return pprof_fail_tables(error);
    struct profile_mapping mapping = {.start = entry[MAPPING_START],
                                      .limit = entry[MAPPING_LIMIT],
                                      .file_offset = entry[MAPPING_OFFSET]};
    if (!pprof_tables_string(tables, entry[MAPPING_PATH], &mapping.path, error) ||
        !pprof_tables_string(tables, entry[MAPPING_BUILD_ID], &mapping.build_id, error))
        return false;
    const char *name = note_for(tables->profile, id->note, mapping.path);
    for (enum code_kind kind = CODE_UNKNOWN; kind < CODE_KIND_COUNT; kind++)
        if (strcmp(name, pprof_kind_name(kind)) == 0)
            mapping.kind = kind;
    id->position = profile_add_mapping(tables->profile, mapping);
    return true;
}

static uint32_t line_number(uint64_t line)
{
    return line <= UINT32_MAX ? (uint32_t)line : 0;
}

static bool add_function(struct pprof_tables *tables, struct pprof_id *id, struct error *error)
{
    uint64_t entry[FUNCTION_FIELDS] = {0};
    if (!wire_read_numbers(tables->file.entries[FILE_FUNCTION][id->position], entry,
                           FUNCTION_FIELDS))
        return pprof_fail_tables(error);
    struct profile *profile = tables->profile;
    struct profile_function function = {.start_line = line_number(entry[FUNCTION_START_LINE])};
    if (!pprof_tables_string(tables, entry[FUNCTION_NAME], &function.name, error) ||
        !pprof_tables_string(tables, entry[FUNCTION_SYSTEM_NAME], &function.system_name, error) ||
        !pprof_tables_string(tables, entry[FUNCTION_FILE], &function.file, error))
        return false;
    if (id->note)
        function.aliases = profile_add_string(profile, note_for(profile, id->note, function.name));
    if (!function.name)
        function.name = function.system_name;
    id->position = profile_add_function(profile, function);
    return true;
}

static bool add_line(struct pprof_tables *tables, const struct wire_field *field,
                     size_t *name_bytes, struct error *error)
{
    uint64_t entry[LINE_FIELDS] = {0};
    if (field->type != WIRE_BYTES || !wire_read_numbers(field->bytes, entry, LINE_FIELDS))
        return pprof_fail_tables(error);
    struct profile_line line = {.line = line_number(entry[LINE_NUMBER])};
    if (!admit_entry(&tables->file, error) ||
        !pprof_tables_resolve(tables->functions, "function", entry[LINE_FUNCTION], &line.function,
                              error))
        return false;
    const struct profile_function *function = &tables->profile->functions[line.function];
    const struct interned *strings = tables->profile->strings.entries;
    *name_bytes += strings[function->name].size + strings[function->file].size;
    arrput(tables->lines, line);
    return true;
}

static bool add_location(struct pprof_tables *tables, struct pprof_id *id, size_t *name_bytes,
                         struct error *error)
{
    array_clear(tables->lines);
    uint64_t entry[LOCATION_LINE] = {0};
    struct wire_field field;
    for (struct span rest = tables->file.entries[FILE_LOCATION][id->position];
         rest.start < rest.end;) {
        if (!wire_take_field(&rest, &field) ||
            (field.id < LOCATION_LINE && field.type != WIRE_NUMBER))
            return pprof_fail_tables(error);
        if (field.id < LOCATION_LINE)
            entry[field.id] = field.number;
        else if (field.id == LOCATION_LINE && !add_line(tables, &field, name_bytes, error))
            return false;
    }
    struct profile *profile = tables->profile;
    struct profile_location location = {.address = entry[LOCATION_ADDRESS]};
    if (entry[LOCATION_MAPPING] &&
        !pprof_tables_resolve(tables->mappings, "mapping", entry[LOCATION_MAPPING],
                              &location.mapping, error))
        return false;
    *name_bytes += profile->strings.entries[profile->mappings[location.mapping].path].size;
    if (*name_bytes > (size_t)NAMES_LIMIT_MIB << 20)
        return error_set(error, "its locations' names come to over %d MiB, which is the limit",
                         NAMES_LIMIT_MIB);
    location.lines = profile_add_lines(profile, tables->lines, arrlenu(tables->lines));
    id->position = profile_add_location(profile, location);
    return true;
}

bool pprof_tables_load(struct pprof_tables *tables, const char *bytes, size_t size,
                       struct error *error)
{
    if (!split_file(&tables->file, bytes, size, error) || !index_tables(tables, error) ||
        !read_notes(tables, error))
        return false;
    array_each(id, tables->mappings)
        if (!add_mapping(tables, id, error))
            return false;
    array_each(id, tables->functions)
        if (!add_function(tables, id, error))
            return false;
    size_t name_bytes = 0;
    array_each(id, tables->locations)
        if (!add_location(tables, id, &name_bytes, error))
            return false;
    return true;
}

void pprof_tables_clear(struct pprof_tables *tables)
{
    for (size_t id = 0; id < FILE_FIELDS; id++)
        arrfree(tables->file.entries[id]);
    free(tables->strings);
    free(tables->resources);
    free(tables->timeline);
    arrfree(tables->lines);
    arrfree(tables->mappings);
    arrfree(tables->functions);
    arrfree(tables->locations);
}
