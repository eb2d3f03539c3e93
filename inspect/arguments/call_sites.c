#include "inspect/arguments/call_sites.h"

#include <dwarf.h>

#include "base/array.h"
#include "base/scope.h"
#include "inspect/arguments/die.h"

enum { MOST_TAIL_CALLS = 64, MOST_BLOCKS = 1 << 20 };

/* An array, with the calls of inner blocks and inlined functions. */
static Dwarf_Die *list_calls(Dwarf_Die *function)
{
    Dwarf_Die *calls = NULL;
    SCOPED(array_free) Dwarf_Die *blocks = NULL;
    arrput(blocks, *function);
    for (size_t i = 0; i < arrlenu(blocks) && arrlenu(blocks) < MOST_BLOCKS; i++) {
        die_each_child(child, &blocks[i])
        {
            int tag = dwarf_tag(&child);
            if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
                arrput(calls, child);
            else if (tag != DW_TAG_subprogram && dwarf_haschildren(&child) > 0)
                arrput(blocks, child);
        }
    }
    return calls;
}

static bool is_tail_call(Dwarf_Die *call)
{
    return die_is_set(call, DW_AT_call_tail_call) || die_is_set(call, DW_AT_GNU_tail_call);
}

Dwarf_Die call_sites_find(Dwarf_Die *function, struct file_address return_address)
{
    SCOPED(array_free) Dwarf_Die *calls = list_calls(function);
    array_each(call, calls) {
        Dwarf_Attribute attribute;
        Dwarf_Addr address;
        if (die_either(call, DW_AT_call_return_pc, DW_AT_low_pc, &attribute) &&
            dwarf_formaddr(&attribute, &address) == 0 && address == return_address.value &&
            !is_tail_call(call))
            return *call;
    }
    return (Dwarf_Die){0};
}

/* Never true of a mere declaration. */
static bool lists_all_tail_calls(Dwarf_Die *function)
{
    return die_is_set(function, DW_AT_call_all_calls) ||
           die_is_set(function, DW_AT_call_all_tail_calls) ||
           die_is_set(function, DW_AT_GNU_all_call_sites) ||
           die_is_set(function, DW_AT_GNU_all_tail_call_sites);
}

bool call_sites_rule_out_reentry(Dwarf_Die *function)
{
    SCOPED(array_free) Dwarf_Die *reached = NULL;
    arrput(reached, *function);
    for (size_t i = 0; i < arrlenu(reached); i++) {
        /* The limit also ends any cycle of tail calls. */
        if (arrlenu(reached) > MOST_TAIL_CALLS || !lists_all_tail_calls(&reached[i]))
            return false;
        SCOPED(array_free) Dwarf_Die *calls = list_calls(&reached[i]);
        array_each(call, calls) {
            Dwarf_Die callee;
            if (!is_tail_call(call))
                continue;
            if (!die_follow(call, DW_AT_call_origin, &callee) &&
                !die_follow(call, DW_AT_abstract_origin, &callee))
                return false;
            arrput(reached, callee);
        }
    }
    return true;
}
