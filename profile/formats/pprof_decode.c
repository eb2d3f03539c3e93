#include "profile/formats/pprof_decode.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/formats/pprof.h"

enum { TABLE_BUDGET_MIB = 512, SAMPLE_BUDGET_MIB = 16, ALLOCATION_OVERHEAD = 16 };
enum { SAMPLES_FIELD = 2, SNIFFED_SIZE = 256 };

struct span {
    const uint8_t *start, *end;
};

static size_t span_size(struct span span)
{
    return (size_t)(span.end - span.start);
}

static bool take_number(struct span *rest, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; shift < 64 && rest->start < rest->end; shift += 7) {
        uint8_t byte = *rest->start++;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

/* Steps over one field of the outermost message. `sample->start` is NULL unless it is a sample. */
static bool take_field(struct span *rest, struct span *sample, struct error *error)
{
    uint64_t key, number = 0;
    bool is_whole = take_number(rest, &key) && take_number(rest, &number);
    bool has_bytes = (key & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    if (key >> 3 == 0 || (!has_bytes && (key & 7) != PROTOBUF_C_WIRE_TYPE_VARINT))
        return error_set(error, "it is damaged: it has a field that pprof's format does not");
    if (!is_whole || (has_bytes && number > span_size(*rest)))
        return error_set(error, "it is cut short or damaged: a field runs past its end");
    const uint8_t *start = rest->start;
    rest->start += has_bytes ? number : 0;
    *sample = (struct span){has_bytes && key >> 3 == SAMPLES_FIELD ? start : NULL, rest->start};
    return true;
}

struct budget {
    size_t left;
    bool is_spent;
};

static void *budget_allocate(void *context, size_t size)
{
    struct budget *budget = context;
    budget->is_spent |= size + ALLOCATION_OVERHEAD > budget->left;
    if (budget->is_spent)
        return NULL;
    budget->left -= size + ALLOCATION_OVERHEAD;
    return memory_resize(NULL, MAX(size, 1));
}

static void budget_free(void *context, void *block)
{
    (void)context;
    free(block);
}

static void *decode(const ProtobufCMessageDescriptor *type, struct span span, const char *what,
                    int budget_mib, struct error *error)
{
    struct budget budget = {.left = (size_t)budget_mib << 20};
    ProtobufCAllocator allocator = {budget_allocate, budget_free, &budget};
    void *message = protobuf_c_message_unpack(type, &allocator, span_size(span), span.start);
    if (!message && budget.is_spent)
        error_format(error, "decoding %s takes over %d MiB, which is the limit", what, budget_mib);
    else if (!message)
        error_format(error, "it is damaged: %s cannot be decoded", what);
    return message;
}

Pprof__Profile *pprof_decode_tables(const char *bytes, size_t size, struct error *error)
{
    SCOPED(pointer_free) uint8_t *tables = memory_resize(NULL, size + 1);
    uint8_t *end = tables;
    struct span rest = {(const uint8_t *)bytes, (const uint8_t *)bytes + size}, sample;
    while (rest.start && rest.start < rest.end) {
        const uint8_t *field = rest.start;
        if (!take_field(&rest, &sample, error))
            return NULL;
        if (!sample.start)
            end = mempcpy(end, field, (size_t)(rest.start - field));
    }
    return decode(&pprof__profile__descriptor, (struct span){tables, end}, "its tables",
                  TABLE_BUDGET_MIB, error);
}

void pprof_free_tables(Pprof__Profile **tables)
{
    pprof__profile__free_unpacked(*tables, NULL);
}

bool pprof_decode_samples(const char *bytes, size_t size, pprof_sample_receiver *receive,
                          void *context, struct error *error)
{
    struct span rest = {(const uint8_t *)bytes, (const uint8_t *)bytes + size}, field;
    while (rest.start < rest.end) {
        if (!take_field(&rest, &field, error))
            return false;
        if (!field.start)
            continue;
        Pprof__Sample *sample =
            decode(&pprof__sample__descriptor, field, "a sample", SAMPLE_BUDGET_MIB, error);
        bool is_taken = sample && receive(context, sample, error);
        pprof__sample__free_unpacked(sample, NULL);
        if (!is_taken)
            return false;
    }
    return true;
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
