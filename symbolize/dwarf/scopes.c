#include "symbolize/dwarf/scopes.h"

#include <dwarf.h>

#include "base/interner.h"
#include "base/scope.h"
#include "base/sorted.h"
#include "symbolize/dwarf/range_index.h"
#include "symbolize/dwarf/split_unit.h"

/* Far above real files; a corrupt one can nest without end, or refer in a circle. */
enum { DEEPEST_ENTRY = 1024, MOST_REFERENCES = 16 };

#define NO_PARENT UINT32_MAX

/* .debug_aranges is asked first, since opening every unit of libc takes longer than all lookups
 * together. Clang omits that section, so the units' own ranges are read at the first miss. */
struct units {
    Dwarf *dwarf; /* or NULL */
    struct module_code code;
    struct unit_table {
        bool is_read;
        Dwarf_Off *offsets; /* array: of the units' entries, in the file's order */
        struct range_index ranges;
    } listed, opened;
};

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

static bool units_find(struct units *units, struct file_address address, Dwarf_Die *unit)
{
    return units->dwarf && (find_in(&units->listed, read_listed, units, address, unit) ||
                            find_in(&units->opened, read_opened, units, address, unit));
}

struct node {
    Dwarf_Die die;
    uint32_t parent;
};

struct copy {
    const void *declaration;
    struct file_address start;
};

/* One unit's functions, inlined calls, namespaces and types. */
struct tree {
    struct node *nodes; /* array, in the file's order: parents first */
    struct range_index ranges;
    struct copy *copies; /* array */
    struct id_index copy_index;
    bool is_flat; /* then types, which are most of a unit, are left out */
};

struct scopes {
    struct units units;
    struct packages *packages; /* or NULL */
    struct interner walked;    /* Dwarf_CU pointers, numbered as `trees` */
    struct tree **trees;       /* array */
    Dwarf_Die *chain;          /* array */
};

struct scopes *scopes_create(struct debug_files *files, struct module_code code)
{
    struct scopes *scopes = NEW(struct scopes);
    scopes->units = (struct units){.dwarf = debug_files_dwarf(files), .code = code};
    scopes->packages = debug_files_packages(files);
    return scopes;
}

static void tree_destroy(struct tree *tree)
{
    arrfree(tree->nodes);
    range_index_clear(&tree->ranges);
    arrfree(tree->copies);
    id_index_clear(&tree->copy_index);
    free(tree);
}

void scopes_destroy(struct scopes *scopes)
{
    if (!scopes)
        return;
    array_each(tree, scopes->trees)
        tree_destroy(*tree);
    arrfree(scopes->trees);
    arrfree(scopes->chain);
    arrfree(scopes->units.listed.offsets);
    arrfree(scopes->units.opened.offsets);
    range_index_clear(&scopes->units.listed.ranges);
    range_index_clear(&scopes->units.opened.ranges);
    interner_clear(&scopes->walked);
    free(scopes);
}

Dwarf_Die scopes_declaration(Dwarf_Die *die)
{
    Dwarf_Die at = *die;
    for (int step = 0; step < MOST_REFERENCES; step++) {
        Dwarf_Attribute reference;
        Dwarf_Die next;
        if ((!dwarf_attr(&at, DW_AT_abstract_origin, &reference) &&
             !dwarf_attr(&at, DW_AT_specification, &reference)) ||
            !dwarf_formref_die(&reference, &next))
            break;
        at = next;
    }
    return at;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number : 0;
}

/* gcc places the call that it invents at the function's own name, where no real call can be. */
bool scopes_is_split_part(Dwarf_Die *call, Dwarf_Die *caller)
{
    Dwarf_Word line = number_of(call, DW_AT_call_line);
    return line && line == number_of(call, DW_AT_decl_line) &&
           number_of(call, DW_AT_call_column) == number_of(call, DW_AT_decl_column) &&
           scopes_declaration(call).addr == scopes_declaration(caller).addr;
}

/* Units that dwz made name no language. */
bool scopes_are_flat(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_srclang(dwarf_diecu(die, &unit, NULL, NULL));
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == DW_LANG_Go;
}

static struct id_probe probe_copies(const struct tree *tree, const void *declaration)
{
    return id_index_probe(&tree->copy_index, hash_pair((uintptr_t)declaration, 0));
}

static void add_copy(struct tree *tree, Dwarf_Die *die, struct file_address start)
{
    struct copy copy = {scopes_declaration(die).addr, start};
    struct id_probe probe = probe_copies(tree, copy.declaration);
    int others = 0;
    for (uint32_t id; id_index_next(&tree->copy_index, &probe, &id);)
        if (++others == MOST_REFERENCES)
            return;
    id_index_insert(&tree->copy_index, &probe, (uint32_t)arrlenu(tree->copies));
    arrput(tree->copies, copy);
}

/* What an entry hands down to its children. */
struct level {
    Dwarf_Die die;
    uint32_t node, depth;
    bool is_linked; /* within a function whose code the linker kept */
};

/* Indexes `level`'s entry, which starts with its parent's fields. False if its children are of no
 * interest. */
static bool visit(struct tree *tree, struct level *level, struct module_code code)
{
    uint32_t id = (uint32_t)arrlenu(tree->nodes);
    switch (dwarf_tag(&level->die)) {
    case DW_TAG_subprogram: {
        struct file_address start = range_index_add(&tree->ranges, &level->die, id, code);
        level->is_linked = start.value != 0;
        if (level->is_linked)
            add_copy(tree, &level->die, start);
        break;
    }
    case DW_TAG_inlined_subroutine:
        if (level->is_linked)
            range_index_add(&tree->ranges, &level->die, id, code);
        break;
    case DW_TAG_namespace:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        if (tree->is_flat)
            return false;
        break;
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_module:
        return true;
    default:
        return false;
    }
    arrput(tree->nodes, ((struct node){level->die, level->node}));
    level->node = id;
    return true;
}

static struct tree *tree_create(Dwarf_Die *unit, struct module_code code)
{
    struct tree *tree = NEW(struct tree);
    tree->is_flat = scopes_are_flat(unit);
    SCOPED(array_free) struct level *pending = NULL;
    struct level level = {.node = NO_PARENT};
    if (dwarf_child(unit, &level.die) == 0)
        arrput(pending, level);
    for (const void *last = unit->addr; arrlenu(pending);) {
        level = arrpop(pending);
        if (level.die.addr <= last)
            continue; /* a corrupt link to entries that were seen already */
        last = level.die.addr;

        struct level next = level;
        if (dwarf_siblingof(&level.die, &next.die) == 0)
            arrput(pending, next);
        if (!visit(tree, &level, code) || level.depth == DEEPEST_ENTRY)
            continue;
        next = level;
        next.depth++;
        if (dwarf_child(&level.die, &next.die) == 0)
            arrput(pending, next);
    }
    range_index_sort(&tree->ranges);
    return tree;
}

static struct tree *tree_of(struct scopes *scopes, Dwarf_Die *die)
{
    uintptr_t key = (uintptr_t)die->cu;
    uint32_t id = interner_add(&scopes->walked, &key, sizeof key);
    if (id == arrlenu(scopes->trees)) {
        Dwarf_Die unit = *die;
        dwarf_diecu(die, &unit, NULL, NULL);
        arrput(scopes->trees, tree_create(&unit, scopes->units.code));
    }
    return scopes->trees[id];
}

bool scopes_find(struct scopes *scopes, struct file_address address, struct scope_chain *chain)
{
    Dwarf_Die unit;
    if (!units_find(&scopes->units, address, &unit))
        return false;
    Dwarf_Die contents = split_unit_contents(&unit, scopes->packages);
    const struct tree *tree = tree_of(scopes, &contents);

    uint32_t id = 0;
    array_clear(scopes->chain);
    if (!range_index_find(&tree->ranges, address, &id))
        id = NO_PARENT;
    for (; id != NO_PARENT; id = tree->nodes[id].parent) {
        Dwarf_Die *die = &tree->nodes[id].die;
        arrput(scopes->chain, *die);
        if (dwarf_tag(die) == DW_TAG_subprogram)
            break;
    }
    *chain = (struct scope_chain){unit, scopes->chain, arrlenu(scopes->chain)};
    return true;
}

struct file_address *scopes_copies(struct scopes *scopes, Dwarf_Die *die)
{
    const struct tree *tree = tree_of(scopes, die);
    const void *declaration = scopes_declaration(die).addr;
    struct file_address *starts = NULL;
    struct id_probe probe = probe_copies(tree, declaration);
    for (uint32_t id; id_index_next(&tree->copy_index, &probe, &id);)
        if (tree->copies[id].declaration == declaration)
            arrput(starts, tree->copies[id].start);
    return starts;
}

bool scopes_parent(struct scopes *scopes, Dwarf_Die *die, Dwarf_Die *parent)
{
    const struct node *nodes = tree_of(scopes, die)->nodes;
    const struct node *node = array_last_up_to(nodes, die.addr, die->addr);
    if (!node || node->die.addr != die->addr || node->parent == NO_PARENT)
        return false;
    *parent = nodes[node->parent].die;
    return true;
}
