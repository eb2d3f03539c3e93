#include "symbolize/dwarf/units.h"

#include "base/scope.h"
#include "base/sorted.h"

struct listing {
    Dwarf_Off unit;
    Dwarf_Addr start;
    Dwarf_Word size;
};

DEFINE_ORDER(by_unit, struct listing, unit)

static void read_listed(struct unit_table *table, const struct units *units)
{
    Dwarf_Aranges *all = NULL;
    size_t count = 0;
    if (dwarf_getaranges(units->dwarf, &all, &count) != 0)
        return;
    SCOPED(array_free) struct listing *listings = NULL;
    for (size_t i = 0; i < count; i++) {
        struct listing one;
        if (dwarf_getarangeinfo(dwarf_onearange(all, i), &one.start, &one.size, &one.unit) == 0)
            arrput(listings, one);
    }
    /* Sort, so that both tables pick the same unit where the linker folded identical code. */
    array_sort(listings, by_unit);
    array_each(one, listings)
        if (range_index_put(&table->ranges, one->start, one->start + one->size,
                            (uint32_t)arrlenu(table->offsets), units->code))
            arrput(table->offsets, one->unit);
}

static void read_opened(struct unit_table *table, const struct units *units)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(units->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        uint32_t id = (uint32_t)arrlenu(table->offsets);
        if (unit.addr && range_index_add(&table->ranges, &unit, id, units->code).value)
            arrput(table->offsets, dwarf_dieoffset(&unit));
    }
}

static bool find_in(struct unit_table *table,
                    void (*read_table)(struct unit_table *, const struct units *),
                    const struct units *units, struct file_address address, Dwarf_Die *unit)
{
    if (!table->is_read) {
        read_table(table, units);
        range_index_sort(&table->ranges);
        table->is_read = true;
    }
    uint32_t id = 0;
    return range_index_find(&table->ranges, address, &id) &&
           dwarf_offdie(units->dwarf, table->offsets[id], unit);
}

bool units_find(struct units *units, struct file_address address, Dwarf_Die *unit)
{
    return units->dwarf && (find_in(&units->listed, read_listed, units, address, unit) ||
                            find_in(&units->opened, read_opened, units, address, unit));
}

static void clear_table(struct unit_table *table)
{
    arrfree(table->offsets);
    range_index_clear(&table->ranges);
}

void units_clear(struct units *units)
{
    clear_table(&units->listed);
    clear_table(&units->opened);
}
