#include "symbolize/split_unit.h"

#include <dirent.h>
#include <dwarf.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/scope.h"

/* libdw takes a relative path from the directory of the file that it reads, and does not tell
 * which that is. It is the directory of one of our open files. */
static void list_open_directories(struct interner *directories)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        char path[PATH_MAX];
        ssize_t size = readlinkat(dirfd(descriptors), entry->d_name, path, sizeof path);
        const char *slash = size > 0 ? memrchr(path, '/', (size_t)size) : NULL;
        if (slash && strncmp(path, "/proc/", strlen("/proc/")) != 0)
            interner_add(directories, path, (size_t)(slash - path));
    }
    closedir(descriptors);
}

static bool is_special(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static bool may_be_special(const char *path, struct interner *directories)
{
    if (*path == '/')
        return is_special(path);
    if (!interner_count(directories))
        list_open_directories(directories);
    array_each(directory, directories->entries) {
        SCOPED(pointer_free)
        char *whole = memory_format("%s/%s", (const char *)directory->bytes, path);
        if (is_special(whole))
            return true;
    }
    return !interner_count(directories);
}

/* libdw opens whatever the unit names: a pipe would hang us, and opening a device can act on it. */
static bool is_safe_to_open(Dwarf_Die *skeleton, struct interner *directories)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(skeleton, DW_AT_dwo_name, &attribute) &&
        !dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute))
        return false;
    const char *name = dwarf_formstring(&attribute);
    if (!name || may_be_special(name, directories))
        return false;
    if (*name == '/')
        return true;
    const char *built_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    if (!built_in || !*built_in)
        return built_in != NULL;
    SCOPED(pointer_free) char *path = memory_format("%s/%s", built_in, name);
    return !may_be_special(path, directories);
}

static bool has_type(Dwarf_CU *unit, uint8_t wanted)
{
    uint8_t type = 0;
    return dwarf_cu_info(unit, NULL, &type, NULL, NULL, NULL, NULL, NULL) == 0 && type == wanted;
}

static bool find_other_half(Dwarf_CU *unit, Dwarf_Die *half)
{
    return dwarf_cu_info(unit, NULL, NULL, NULL, half, NULL, NULL, NULL) == 0 && half->addr;
}

Dwarf_Die split_unit_contents(Dwarf_Die *unit, struct interner *directories)
{
    Dwarf_Die split;
    if (has_type(unit->cu, DW_UT_skeleton) && is_safe_to_open(unit, directories) &&
        find_other_half(unit->cu, &split))
        return split;
    return *unit;
}

Dwarf_Die split_unit_skeleton(Dwarf_CU *unit)
{
    Dwarf_Die die = {0};
    if (!has_type(unit, DW_UT_split_compile) || !find_other_half(unit, &die))
        dwarf_cu_die(unit, &die, NULL, NULL, NULL, NULL, NULL, NULL);
    return die;
}
