/* Reads protocol buffers in place. protobuf-c allocates every message, which is too slow for the
 * thousands of files in a store. */
#pragma once

#include "base/span.h"

enum wire_type { WIRE_NUMBER = 0, WIRE_FIXED_64 = 1, WIRE_BYTES = 2, WIRE_FIXED_32 = 5 };

struct wire_field {
    uint64_t id;
    unsigned type;
    uint64_t number;
    struct span bytes; /* of a number too, so that repeated ones read alike, packed or not */
};

static inline bool wire_is_varying(const struct wire_field *field)
{
    return field->type == WIRE_NUMBER || field->type == WIRE_BYTES;
}

static inline __attribute__((always_inline)) bool wire_take_field(struct span *rest,
                                                                  struct wire_field *field)
{
    uint64_t key, size = 0;
    bool has_key = span_take_varint(rest, &key);
    *field = (struct wire_field){.id = key >> 3, .type = key & 7, .bytes = *rest};
    if (!has_key || !field->id)
        return false;
    if (field->type == WIRE_NUMBER) {
        bool is_whole = span_take_varint(rest, &field->number);
        field->bytes.end = rest->start;
        return is_whole;
    }
    if (field->type == WIRE_FIXED_64 || field->type == WIRE_FIXED_32)
        size = field->type == WIRE_FIXED_64 ? 8 : 4;
    else if (field->type != WIRE_BYTES || !span_take_varint(rest, &size))
        return false;
    if (size > span_size(*rest))
        return false;
    field->bytes = (struct span){rest->start, rest->start + size};
    rest->start += size;
    return true;
}

/* For a message whose fields below `count` are all numbers: stores each at its id. */
static inline __attribute__((always_inline)) bool wire_read_numbers(struct span message,
                                                                    uint64_t *numbers, size_t count)
{
    for (struct wire_field field; message.start < message.end;) {
        if (!wire_take_field(&message, &field) || (field.id < count && field.type != WIRE_NUMBER))
            return false;
        if (field.id < count)
            numbers[field.id] = field.number;
    }
    return true;
}
