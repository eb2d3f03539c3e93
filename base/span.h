/* Untrusted bytes that are read in place, from the front. */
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

/* Steps over an unsigned LEB128, which protobuf and Go call a varint. False if it is damaged. */
static inline __attribute__((always_inline)) bool span_take_varint(struct span *rest,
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
