#include "symbolize/dwarf/scope_name.h"

#include <dwarf.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "symbolize/demangle.h"

enum { MOST_QUALIFIERS = 64 };

const char *scope_name_mangled(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute) &&
        !dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute)) {
        /* gcc gives an OpenMP region only its symbol for a name. */
        const char *plain = dwarf_diename(die);
        return demangle_is_mangled(plain) && strchr(plain, '.') ? plain : NULL;
    }
    /* C has linkage names too, such as glibc's __GI_memcpy, which nobody wrote. */
    const char *name = dwarf_formstring(&attribute);
    return demangle_is_mangled(name) ? name : NULL;
}

static const char *qualifier(Dwarf_Die *scope, const char *member)
{
    const char *name = dwarf_diename(scope);
    if (name)
        return name;
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return text_starts_with(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

char *scope_name_shown(struct scopes *scopes, Dwarf_Die *die)
{
    const char *mangled = scope_name_mangled(die);
    if (mangled)
        return demangle(mangled);
    const char *plain = dwarf_diename(die);
    if (!plain || !*plain)
        return NULL;

    char *name = memory_copy_text(plain);
    Dwarf_Die at = scopes_declaration(die);
    if (scopes_are_flat(&at))
        return name;
    Dwarf_Die parent;
    for (int count = 0; count < MOST_QUALIFIERS && strlen(name) < DEMANGLE_LONGEST_NAME &&
                        !mangled && scopes_parent(scopes, &at, &parent);
         count++) {
        mangled = dwarf_tag(&parent) == DW_TAG_subprogram ? scope_name_mangled(&parent) : NULL;
        SCOPED(pointer_free) char *function = mangled ? demangle(mangled) : NULL;
        SCOPED(pointer_free) char *inner = name;
        name = memory_format("%s::%s", function ? function : qualifier(&parent, inner), inner);
        at = scopes_declaration(&parent);
    }
    return name;
}
