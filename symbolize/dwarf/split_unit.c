#include "symbolize/dwarf/split_unit.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/scope.h"
#include "symbolize/dwarf/dwo_opener.h"
#include "symbolize/dwarf/packaged_unit.h"

/* libdw opens whatever the unit names: a pipe would hang us, and opening a device can act on it.
 * It tries no relative path, because DWARF that is read from memory has no directory. */
static bool is_safe_to_open(Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(skeleton, DW_AT_dwo_name, &attribute) &&
        !dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute))
        return false;
    const char *name = dwarf_formstring(&attribute);
    const char *built_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    if (!name || (*name != '/' && !built_in))
        return false;
    SCOPED(pointer_free)
    char *path = *name == '/' ? memory_copy_text(name) : memory_format("%s/%s", built_in, name);
    struct stat status;
    return *path == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool has_type(Dwarf_CU *unit, uint8_t wanted)
{
    uint8_t type = 0;
    return dwarf_cu_info(unit, NULL, &type, NULL, NULL, NULL, NULL, NULL) == 0 && type == wanted;
}

Dwarf_Die split_unit_contents(Dwarf_Die *unit, struct packages *packages)
{
    Dwarf_Die split;
    if (!has_type(unit->cu, DW_UT_skeleton))
        return *unit;
    if (packages_find(packages, unit, &split))
        return split;
    if ((dwo_opener_is_active() || is_safe_to_open(unit)) &&
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 && split.addr)
        return split;
    return *unit;
}

Dwarf_Die split_unit_skeleton(Dwarf_CU *unit)
{
    Dwarf_Die die = {0};
    dwarf_cu_die(unit, &die, NULL, NULL, NULL, NULL, NULL, NULL);
    Dwarf_Die skeleton;
    if (packaged_unit_skeleton(&die, &skeleton))
        return skeleton;
    /* libdw offers no way from a split unit to its skeleton but an attribute that it inherits. */
    Dwarf_Attribute lines;
    if (has_type(unit, DW_UT_split_compile) && dwarf_attr_integrate(&die, DW_AT_stmt_list, &lines))
        dwarf_cu_die(lines.cu, &die, NULL, NULL, NULL, NULL, NULL, NULL);
    return die;
}
