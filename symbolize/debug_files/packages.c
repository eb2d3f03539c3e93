#include "symbolize/debug_files/packages.h"

#include <dwarf.h>

#include "base/array.h"
#include "base/interner.h"
#include "base/parse_child.h"
#include "symbolize/debug_files/dwarf_image.h"
#include "symbolize/dwarf/packaged_unit.h"
#include "symbolize/elf/function_ranges.h"

/* Of one function. A corrupt file can give one long list of ranges to every entry. */
enum { MOST_RANGES_CHECKED = 16 };

struct package {
    struct debug_match file;
    struct dwarf_image image;
    bool is_tried;
};

struct packages {
    const struct module *module;
    const struct warner *warner;
    struct package *all; /* array */
    bool wants_locations;
    struct function_ranges *functions; /* the module's; NULL until needed */
    struct interner skeletons;         /* Dwarf_CU pointers, numbered as `units` */
    struct packaged_unit **units;      /* array; NULL for a unit that no package has */
};

struct packages *packages_create(const struct module *module, struct debug_match *found,
                                 const struct warner *warner)
{
    struct packages *packages = NEW(struct packages);
    *packages = (struct packages){.module = module, .warner = warner};
    array_each(file, found) {
        parse_child_allow_file(file->fd);
        arrput(packages->all, (struct package){.file = *file});
    }
    arrfree(found);
    return packages;
}

void packages_destroy(struct packages *packages)
{
    if (!packages)
        return;
    array_each(unit, packages->units)
        packaged_unit_release(unit);
    arrfree(packages->units);
    interner_clear(&packages->skeletons);
    function_ranges_destroy(packages->functions);
    array_each(package, packages->all) {
        dwarf_image_clear(&package->image);
        debug_match_clear(&package->file);
    }
    arrfree(packages->all);
    free(packages);
}

void packages_want_locations(struct packages *packages)
{
    if (packages)
        packages->wants_locations = true;
}

/* Once for each, and not for one that is most likely another program's. */
static void complain(struct packages *packages, struct package *package, const char *why)
{
    if (!package->file.is_guess)
        warner_say(packages->warner, "%s is not used for %s: %s; supply the file of the same build",
                   package->file.path, module_path(packages->module), why);
    package->file.is_guess = true;
}

static bool lists_any_unit(Elf *package, Dwarf *dwarf)
{
    Dwarf_Die unit;
    uint8_t type;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, NULL) == 0;)
        if (type == DW_UT_skeleton && packaged_unit_is_listed(package, &unit))
            return true;
    return false;
}

static void load(struct packages *packages, struct package *package, Dwarf *dwarf)
{
    package->is_tried = true;
    package->image.has_locations = packages->wants_locations;
    struct error error;
    if (!dwarf_image_load_sections(&package->image, package->file.fd, &error)) {
        complain(packages, package, error.message);
    } else if (!lists_any_unit(package->image.elf, dwarf)) {
        complain(packages, package, "it has none of its units");
        dwarf_image_clear(&package->image);
    }
}

static int check_function(Dwarf_Die *function, void *functions)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;
    for (int i = 0;
         i < MOST_RANGES_CHECKED && (next = dwarf_ranges(function, next, &base, &start, &end)) > 0;
         i++) {
        struct function_range range;
        if (function_ranges_find(functions, (struct file_address){start}, &range) &&
            range.start.value == start && range.end.value != end)
            return DWARF_CB_ABORT;
    }
    return DWARF_CB_OK;
}

/* A unit's id is a hash that leaves out addresses, so it can outlast a change of the code. The
 * lengths of the functions must therefore agree with the module's own unwind tables too. */
static bool fits_code(struct packages *packages, Dwarf_Die root)
{
    if (!packages->functions) {
        Elf *elf = module_open_elf(packages->module);
        packages->functions = function_ranges_create(elf);
        elf_end(elf);
    }
    return dwarf_getfuncs(&root, check_function, packages->functions, 0) == 0;
}

static struct packaged_unit *take_from(struct packages *packages, struct package *package,
                                       Dwarf_Die *skeleton)
{
    if (!package->is_tried)
        load(packages, package, dwarf_cu_getdwarf(skeleton->cu));
    OWNED(packaged_unit) *unit = packaged_unit_create(package->image.elf, skeleton);
    if (!unit || fits_code(packages, packaged_unit_root(unit)))
        return TAKE(unit);
    complain(packages, package, "a unit in it describes other code");
    return NULL;
}

static struct packaged_unit *open_unit(struct packages *packages, Dwarf_Die *skeleton)
{
    struct file_place before = parse_child_place();
    struct packaged_unit *unit = NULL;
    array_each(package, packages->all)
        if (!unit && parse_child_visit(&package->file.place))
            unit = take_from(packages, package, skeleton);
    parse_child_visit(&before);
    return unit;
}

bool packages_find(struct packages *packages, Dwarf_Die *skeleton, Dwarf_Die *root)
{
    if (!packages || !packages->all)
        return false;
    uintptr_t key = (uintptr_t)skeleton->cu;
    uint32_t id = interner_add(&packages->skeletons, &key, sizeof key);
    if (id == arrlenu(packages->units))
        arrput(packages->units, open_unit(packages, skeleton));
    if (packages->units[id])
        *root = packaged_unit_root(packages->units[id]);
    return packages->units[id] != NULL;
}

bool packages_are_stale(const struct packages *packages)
{
    for (size_t i = 0; packages && i < arrlenu(packages->all); i++)
        if (dwarf_image_is_stale(&packages->all[i].image))
            return true;
    return false;
}
