#include "symbolize/dwarf/source_place.h"

#include <dwarf.h>
#include <string.h>

#include "base/memory.h"
#include "symbolize/dwarf/split_unit.h"

/* Normalises a file's path, so that every unit gives the same one and its functions are not
 * duplicated. ".." stays, because only the machine that built the file knew its symbolic links. */
static char *whole_path(Dwarf_Die *unit, const char *file)
{
    if (!file)
        return NULL;
    Dwarf_Attribute attribute;
    const char *built_in = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    char *path = *file != '/' && built_in && *built_in == '/'
                     ? memory_format("%s/%s", built_in, file)
                     : memory_copy_text(file);
    char *out = path;
    for (const char *in = path; *in;) {
        if (!strncmp(in, "./", 2) && (out == path || out[-1] == '/'))
            in += 1 + strspn(in + 1, "/");
        else
            *out++ = *in++;
    }
    *out = '\0';
    return path;
}

struct source_place source_place_of_address(Dwarf_Die *unit, struct file_address address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address.value);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct source_place){0};
    return (struct source_place){whole_path(unit, dwarf_linesrc(row, NULL, NULL)), (uint32_t)line};
}

/* A file's number counts in the unit that holds the attribute, which under LTO or dwz is not the
 * entry's. dwarf_decl_file() refuses DWARF 5's file 0, which clang uses. */
static char *file_of(Dwarf_Attribute *attribute)
{
    Dwarf_Word number = 0;
    Dwarf_Half version = 0;
    if (dwarf_formudata(attribute, &number) != 0 ||
        dwarf_cu_info(attribute->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL) != 0 ||
        (number == 0 && version < 5))
        return NULL;
    Dwarf_Die unit = split_unit_skeleton(attribute->cu);
    Dwarf_Files *files = NULL;
    if (!unit.addr || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return whole_path(&unit, dwarf_filesrc(files, number, NULL, NULL));
}

static struct source_place read_place(Dwarf_Die *die, unsigned file_name, unsigned line_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr_integrate(die, line_name, &attribute), &line);
    char *file = file_of(dwarf_attr_integrate(die, file_name, &attribute));
    return (struct source_place){file, file ? (uint32_t)line : 0};
}

struct source_place source_place_of_call(Dwarf_Die *inlined)
{
    return read_place(inlined, DW_AT_call_file, DW_AT_call_line);
}

struct source_place source_place_of_function(Dwarf_Die *die)
{
    return read_place(die, DW_AT_decl_file, DW_AT_decl_line);
}
