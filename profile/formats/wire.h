/* Reads protocol buffers in place. protobuf-c allocates every message, which is too slow for the
 * thousands of files in a store. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    const uint8_t *start, *end;
};

static inline size_t span_size(struct span span)
{
    return (size_t)(span.end - span.start);
}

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

/* These step over what they read, and fail if it is damaged or cut short. */
static inline __attribute__((always_inline)) bool wire_take_number(struct span *rest,
                                                                   uint64_t *number)
{
    if (__builtin_expect(rest->start < rest->end && *rest->start < 0x80, 1)) {
        *number = *rest->start++;
        return true;
    }
    if (span_size(*rest) >= 2 && rest->start[1] < 0x80) {
        *number = (rest->start[0] & 0x7fU) | (uint64_t)rest->start[1] << 7;
        rest->start += 2;
        return true;
    }
    *number = 0;
    for (int shift = 0; shift < 64 && rest->start < rest->end; shift += 7) {
        uint8_t byte = *rest->start++;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

static inline __attribute__((always_inline)) bool wire_take_field(struct span *rest,
                                                                  struct wire_field *field)
{
    uint64_t key, size = 0;
    bool has_key = wire_take_number(rest, &key);
    *field = (struct wire_field){.id = key >> 3, .type = key & 7, .bytes = *rest};
    if (!has_key || !field->id)
        return false;
    if (field->type == WIRE_NUMBER) {
        bool is_whole = wire_take_number(rest, &field->number);
        field->bytes.end = rest->start;
        return is_whole;
    }
    if (field->type == WIRE_FIXED_64 || field->type == WIRE_FIXED_32)
        size = field->type == WIRE_FIXED_64 ? 8 : 4;
    else if (field->type != WIRE_BYTES || !wire_take_number(rest, &size))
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
