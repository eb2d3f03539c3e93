#include "runtime/python/line_table.h"

enum { INSTRUCTION_SIZE = 2 };

static uint32_t as_line(int64_t line)
{
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

/* Up to 3.9: pairs of how far on the next line starts, and by how much it differs. */
static uint32_t find_in_starts(struct python_line_table table, int64_t offset)
{
    int64_t line = table.first_line, start = 0;
    for (size_t i = 0; i + 1 < table.size && (start += table.bytes[i]) <= offset; i += 2)
        line += (int8_t)table.bytes[i + 1];
    return as_line(line);
}

/* 3.10: pairs of a range's length, and by how much its line differs. */
static uint32_t find_in_ranges(struct python_line_table table, int64_t offset)
{
    int64_t line = table.first_line, end = 0;
    for (size_t i = 0; i + 1 < table.size; i += 2) {
        int change = (int8_t)table.bytes[i + 1]; // NOLINT(bugprone-signed-char-misuse)
        line += change == INT8_MIN ? 0 : change;
        if ((end += table.bytes[i]) > offset)
            return change == INT8_MIN ? 0 : as_line(line);
    }
    return 0;
}

/* Six bits a byte, the lowest first; and the sign is the lowest bit of all. */
static int64_t read_signed(struct python_line_table table, size_t at)
{
    enum { BITS = 6, HAS_MORE = 1 << BITS, LONGEST = 36 };
    int64_t value = 0;
    for (int shift = 0; at < table.size && shift < LONGEST; shift += BITS, at++) {
        value |= (int64_t)(table.bytes[at] % HAS_MORE) << shift;
        if (!(table.bytes[at] & HAS_MORE))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries whose first byte has its top bit set, then four of form and three of length.
 */
static uint32_t find_in_locations(struct python_line_table table, int64_t offset)
{
    enum { SAME_LINE = 10, TWO_LINES_ON = 12, NO_COLUMNS = 13, LONG = 14, NO_LINE = 15 };
    int64_t line = table.first_line, end = 0;
    for (size_t i = 0; i < table.size; i++) {
        if (!(table.bytes[i] & 0x80))
            continue;
        int form = table.bytes[i] >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG)
            line += read_signed(table, i + 1);
        else if (form > SAME_LINE && form <= TWO_LINES_ON)
            line += form - SAME_LINE;
        end += (int64_t)((table.bytes[i] & 7) + 1) * INSTRUCTION_SIZE;
        if (end > offset)
            return form == NO_LINE ? 0 : as_line(line);
    }
    return 0;
}

uint32_t python_line_table_find(struct python_line_table table, int64_t offset)
{
    if (offset < 0)
        return table.first_line;
    if (table.minor < 10)
        return find_in_starts(table, offset);
    return table.minor == 10 ? find_in_ranges(table, offset) : find_in_locations(table, offset);
}
