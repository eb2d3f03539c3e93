#include "profile/formats/gperftools.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/duration.h"
#include "base/sorted.h"

/* The header is 0, 3, 0, the period in microseconds, 0. Each record is a count, a depth and that
 * many addresses, leaf first. The last record is 0, 1, 0. */
enum { PERIOD_WORD = 3, HEADER_WORDS = 5, RECORD_WORDS = 2 };

static uint64_t word_at(const char *bytes, size_t index)
{
    uint64_t word;
    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

bool gperftools_recognises(const char *bytes, size_t size)
{
    static const uint64_t start[] = {0, 3, 0};
    return size >= sizeof start && memcmp(bytes, start, sizeof start) == 0;
}

/* The position of the last record. */
static bool find_end(const char *bytes, size_t words, size_t *end, struct error *error)
{
    for (*end = HEADER_WORDS; *end + RECORD_WORDS < words;) {
        uint64_t count = word_at(bytes, *end), depth = word_at(bytes, *end + 1);
        if (count == 0 && depth == 1)
            return true;
        if (depth > words || count > INT64_MAX)
            break;
        *end += RECORD_WORDS + depth;
    }
    return error_set(error, "it is cut short or damaged: its samples have no end mark; the "
                            "program must exit normally or call ProfilerStop()");
}

DEFINE_ORDER(by_start, struct profile_mapping, start)

/* An array of the executable mappings, by address. */
static struct profile_mapping *read_maps(struct profile *profile, const char *text, const char *end)
{
    struct profile_mapping *mappings = NULL;
    for (const char *stop; (stop = memchr(text, '\n', (size_t)(end - text))); text = stop + 1) {
        char line[PATH_MAX + 128], access[5] = "";
        if ((size_t)(stop - text) >= sizeof line)
            continue;
        *(char *)mempcpy(line, text, (size_t)(stop - text)) = '\0';
        struct profile_mapping mapping = {0};
        int path = 0;
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &mapping.start,
               &mapping.limit, access, &mapping.file_offset, &path);
        if (path && access[2] == 'x') {
            mapping.path = profile_add_string(profile, line + path);
            arrput(mappings, mapping);
        }
    }
    array_sort(mappings, by_start);
    return mappings;
}

static uint32_t add_location(struct profile *profile, const struct profile_mapping *mappings,
                             uint64_t address)
{
    const struct profile_mapping *mapping = array_last_up_to(mappings, start, address);
    struct profile_location location = {.address = address};
    if (mapping && address < mapping->limit)
        location.mapping = profile_add_mapping(profile, *mapping);
    return profile_add_location(profile, location);
}

static void add_record(struct profile *profile, const struct profile_mapping *mappings,
                       const char *record)
{
    uint64_t count = word_at(record, 0), depth = word_at(record, 1);
    SCOPED(array_free) uint32_t *stack = NULL;
    for (size_t i = 0; i < depth; i++) {
        uint64_t address = word_at(record, RECORD_WORDS + i);
        /* The leaf comes from the signal's context, and some unwinders then give it again. */
        if (i != 1 || address != word_at(record, RECORD_WORDS))
            arrput(stack, add_location(profile, mappings, address - (i > 0)));
    }
    if (count)
        profile_add_sample(profile, (struct profile_sample){
                                        .stack = profile_add_stack(profile, stack, arrlenu(stack)),
                                        .labels.state = STATE_RUNNING,
                                        .count = (int64_t)count,
                                        .weight = (double)count * (double)profile->period,
                                    });
}

bool gperftools_read(const char *bytes, size_t size, struct profile *profile, struct error *error)
{
    size_t end;
    if (!find_end(bytes, size / sizeof(uint64_t), &end, error))
        return false;
    uint64_t period = word_at(bytes, PERIOD_WORD);
    if (period == 0 || period > INT32_MAX)
        return error_set(error, "it is damaged: its period is out of range");
    profile->period = (int64_t)period * MICROSECOND;

    SCOPED(array_free)
    struct profile_mapping *mappings =
        read_maps(profile, bytes + (end + RECORD_WORDS + 1) * sizeof(uint64_t), bytes + size);
    if (!mappings || bytes[size - 1] != '\n')
        return error_set(error, "it is cut short: the list of mapped files is missing or partial");
    for (size_t at = HEADER_WORDS; at < end; at += RECORD_WORDS + word_at(bytes, at + 1))
        add_record(profile, mappings, bytes + at * sizeof(uint64_t));
    return true;
}
