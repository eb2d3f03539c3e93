#include "profile/formats/pprof_decode.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/formats/pprof.h"

enum { TABLE_BUDGET_MIB = 512, ENTRY_COST = 64, SNIFFED_SIZE = 256 };

bool pprof_file_admit_entry(struct pprof_file *file, struct error *error)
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

bool pprof_file_split(struct pprof_file *file, const char *bytes, size_t size, struct error *error)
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
            if (!pprof_file_admit_entry(file, error))
                return false;
            arrput(file->entries[field.id], field.bytes);
        }
    }
    return true;
}

void pprof_file_clear(struct pprof_file *file)
{
    for (size_t id = 0; id < FILE_FIELDS; id++)
        arrfree(file->entries[id]);
}

static bool starts_with_folded_line(const char *bytes, size_t size)
{
    const char *end = memchr(bytes + 1, '\n', size - 1);
    end = end ? end : bytes + size;
    end -= end[-1] == '\r';
    const char *count = end;
    while (count > bytes && (isdigit((unsigned char)count[-1]) || count[-1] == '.'))
        count--;
    return count < end && count > bytes && count[-1] == ' ';
}

/* The format has no magic number. It starts with a field's key, and soon has bytes that are rare in
 * text. */
bool pprof_recognises(const char *bytes, size_t size)
{
    static const char keys[] = "\x0a\x12\x1a\x22\x2a\x32\x38\x40\x48\x50\x5a\x60\x68\x6a\x70";
    if (!size || !memchr(keys, bytes[0], sizeof keys - 1) || starts_with_folded_line(bytes, size))
        return false;
    for (size_t i = 0; i < MIN(size, SNIFFED_SIZE); i++)
        if ((unsigned char)bytes[i] < '\t')
            return true;
    return false;
}
