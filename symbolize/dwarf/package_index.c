/* The layout is that of section 7.3.5 of DWARF 5. */
#include "symbolize/dwarf/package_index.h"

#include <string.h>

enum { GNU_VERSION = 2, STANDARD_VERSION = 5, MOST_COLUMNS = 16, MOST_PROBES = 4096 };

/* Followed by each slot's id, each slot's row, each column's section, and then the rows of offsets
 * and the rows of sizes. */
struct header {
    uint32_t version, columns, rows, slots;
};

/* The DW_SECT_ numbers; 0 where a version has no such section. */
static const struct {
    uint32_t gnu, standard;
} numbers[PACKAGE_SECTION_COUNT] = {
    [PACKAGE_INFO] = {1, 1},           [PACKAGE_ABBREVIATIONS] = {3, 3},
    [PACKAGE_STRING_OFFSETS] = {6, 6}, [PACKAGE_LOCATIONS] = {5, 0},
    [PACKAGE_LOCATION_LISTS] = {0, 5}, [PACKAGE_RANGE_LISTS] = {0, 8},
};

static uint32_t word_at(const uint8_t *words, uint64_t position)
{
    uint32_t word;
    memcpy(&word, words + position * sizeof word, sizeof word);
    return word;
}

/* Rows count from 1, and 0 is none. */
static uint32_t find_row(const uint8_t *ids, uint32_t slots, uint64_t id)
{
    uint64_t mask = slots - 1, slot = id & mask, step = (id >> 32 & mask) | 1;
    for (int probe = 0; probe < MOST_PROBES; probe++, slot = (slot + step) & mask) {
        uint32_t row = word_at(ids + slots * sizeof id, slot);
        if (!row || memcmp(ids + slot * sizeof id, &id, sizeof id) == 0)
            return row;
    }
    return 0;
}

bool package_index_find(struct span index, uint64_t id,
                        struct package_share shares[static PACKAGE_SECTION_COUNT])
{
    struct header header;
    if (span_size(index) < sizeof header)
        return false;
    memcpy(&header, index.start, sizeof header);
    if ((header.version != GNU_VERSION && header.version != STANDARD_VERSION) || !header.slots ||
        header.columns > MOST_COLUMNS)
        return false;
    uint64_t slots_size = header.slots * (sizeof id + sizeof(uint32_t));
    uint64_t cells = (uint64_t)header.rows * header.columns;
    if (slots_size + (header.columns + 2 * cells) * sizeof(uint32_t) >
        span_size(index) - sizeof header)
        return false;
    const uint8_t *ids = index.start + sizeof header, *table = ids + slots_size;
    uint64_t row = find_row(ids, header.slots, id);
    if (!row || row > header.rows)
        return false;
    for (size_t i = 0; i < PACKAGE_SECTION_COUNT; i++) {
        uint32_t number = header.version == GNU_VERSION ? numbers[i].gnu : numbers[i].standard;
        shares[i] = (struct package_share){0};
        for (uint64_t column = 0, cell = row * header.columns; number && column < header.columns;
             column++, cell++)
            if (word_at(table, column) == number)
                shares[i] =
                    (struct package_share){word_at(table, cell), word_at(table, cells + cell)};
    }
    return true;
}
