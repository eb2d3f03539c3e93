#include "inspect/arguments/sites.h"

#include <dwarf.h>

#include "base/array.h"
#include "base/interner.h"
#include "inspect/arguments/call_sites.h"
#include "inspect/arguments/die.h"
#include "symbolize/dwarf/scopes.h"

enum { MOST_PARAMETERS = 256, MOST_ORIGINS = 16 };

struct source {
    struct debug_files *files;
    struct scopes *scopes;
};

struct sites {
    struct debug_search search;
    struct interner modules, places; /* numbered as `sources` and `found` */
    struct source *sources;          /* array */
    struct site **found;             /* array */
};

struct sites *sites_create(const struct debug_search *search)
{
    struct sites *sites = NEW(struct sites);
    if (search)
        sites->search = *search;
    sites->search.warner = NULL; /* naming the frames has given the same warnings */
    return sites;
}

void sites_destroy(struct sites *sites)
{
    array_each(site, sites->found) {
        array_each(function, (*site)->functions)
            arrfree(function->parameters);
        arrfree((*site)->functions);
        free(*site);
    }
    array_each(source, sites->sources) {
        scopes_destroy(source->scopes);
        debug_files_destroy(source->files);
    }
    arrfree(sites->found);
    arrfree(sites->sources);
    interner_clear(&sites->modules);
    interner_clear(&sites->places);
    free(sites);
}

struct description description_at(Dwarf_Attribute *attribute, struct file_address address)
{
    struct description found = {0};
    if (!attribute ||
        dwarf_getlocation_addr(attribute, address.value, &found.ops, &found.count, 1) != 1)
        return (struct description){0};
    Dwarf_Block block;
    found.attribute = *attribute;
    found.is_fixed = dwarf_formblock(attribute, &block) == 0;
    return found;
}

static bool read_constant(Dwarf_Die *die, size_t size, union value *value)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    Dwarf_Word number;
    if (!dwarf_attr_integrate(die, DW_AT_const_value, &attribute))
        return false;
    if (dwarf_formblock(&attribute, &block) != 0) {
        if (dwarf_formudata(&attribute, &number) != 0)
            return false;
        block = (Dwarf_Block){sizeof number, (unsigned char *)&number};
    }
    if (block.length < size)
        return false;
    memcpy(value->bytes, block.data, size);
    return true;
}

static void add_if_parameter(Dwarf_Die **list, Dwarf_Die *die)
{
    if (dwarf_tag(die) == DW_TAG_formal_parameter && arrlenu(*list) < MOST_PARAMETERS)
        arrput(*list, *die);
}

static void add_pack(Dwarf_Die **list, Dwarf_Die *pack)
{
    die_each_child(child, pack) add_if_parameter(list, &child);
}

static Dwarf_Die *list_parameters(Dwarf_Die *function)
{
    Dwarf_Die *list = NULL;
    die_each_child(child, function)
    {
        if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
            add_pack(&list, &child);
        add_if_parameter(&list, &child);
    }
    return list;
}

static struct parameter describe_parameter(Dwarf_Die *die, struct file_address address,
                                           const struct file_address *entry)
{
    struct parameter parameter = {.name = dwarf_diename(die), .type = value_type_of(die)};
    Dwarf_Attribute storage, *location = dwarf_attr(die, DW_AT_location, &storage);
    parameter.is_constant =
        !location && read_constant(die, parameter.type.size, &parameter.constant);
    parameter.location = description_at(location, address);
    if (entry)
        parameter.entry_location = description_at(location, *entry);
    return parameter;
}

/* An optimised clone of a function may drop or reorder its parameters, so the original gives the
 * list. */
static struct parameter *describe_parameters(Dwarf_Die *function, struct file_address address,
                                             const struct file_address *entry)
{
    Dwarf_Die original = *function;
    for (int step = 0; step < MOST_ORIGINS; step++)
        if (!die_follow(&original, DW_AT_abstract_origin, &original))
            break;
    SCOPED(array_free) Dwarf_Die *declared = list_parameters(&original);
    SCOPED(array_free) Dwarf_Die *copies = list_parameters(function);
    struct parameter *parameters = NULL;
    array_each(wanted, declared) {
        Dwarf_Die *die = wanted;
        array_each(copy, copies)
            if (scopes_declaration(copy).addr == wanted->addr)
                die = copy;
        bool is_go_result = die_is_set(die, DW_AT_variable_parameter);
        if (dwarf_diename(die) && !is_go_result)
            arrput(parameters, describe_parameter(die, address, entry));
    }
    return parameters;
}

/* A function in several parts starts with the first that is listed. */
static struct file_address entry_of(Dwarf_Die *function)
{
    Dwarf_Addr base, start = 0, end;
    dwarf_ranges(function, 0, &base, &start, &end);
    return (struct file_address){start};
}

/* clang marks the prologue's end. With gcc, it is the function's second row of the line table. */
static bool is_in_prologue(Dwarf_Die *unit, Dwarf_Die *function, struct file_address address)
{
    Dwarf_Addr base, start, end;
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_ranges(function, 0, &base, &start, &end) <= 0 ||
        dwarf_getsrclines(unit, &lines, &count) != 0)
        return true;
    if (address.value < start || address.value >= end)
        return false;
    Dwarf_Addr body = end;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr at;
        bool is_marked;
        if (dwarf_lineaddr(line, &at) != 0 || at < start || at >= end)
            continue;
        if (dwarf_lineprologueend(line, &is_marked) == 0 && is_marked)
            return address.value < at;
        if (at > start && at < body)
            body = at;
    }
    return address.value < body;
}

static struct site *describe_site(struct scopes *scopes, struct file_address address)
{
    struct site *site = NEW(struct site);
    struct scope_chain chain;
    if (!scopes_find(scopes, address, &chain) || chain.count == 0)
        return site;
    Dwarf_Die *outermost = &chain.dies[chain.count - 1];
    Dwarf_Attribute attribute;
    site->entry = entry_of(outermost);
    site->frame_base = description_at(dwarf_attr(outermost, DW_AT_frame_base, &attribute), address);
    site->is_entered_once = call_sites_rule_out_reentry(outermost);
    site->call = call_sites_find(outermost, (struct file_address){address.value + 1});
    for (Dwarf_Die *die = chain.dies; die <= outermost; die++) {
        struct site_function function = {
            describe_parameters(die, address, die == outermost ? &site->entry : NULL),
            is_in_prologue(&chain.unit, die, address)};
        arrput(site->functions, function);
    }
    return site;
}

static struct source *source_of(struct sites *sites, struct module *module)
{
    uintptr_t key = (uintptr_t)module;
    uint32_t id = interner_add(&sites->modules, &key, sizeof key);
    if (id == arrlenu(sites->sources)) {
        struct debug_files *files = debug_files_open(module, &sites->search, DEBUG_NEED_DWARF);
        debug_files_want_locations(files);
        arrput(sites->sources, ((struct source){files, NULL}));
    }
    return &sites->sources[id];
}

int sites_open(struct sites *sites, struct module *module)
{
    return debug_files_separate_descriptor(source_of(sites, module)->files);
}

static struct scopes *scopes_of(struct sites *sites, struct module *module)
{
    struct source *source = source_of(sites, module);
    if (!source->scopes)
        source->scopes = scopes_create(source->files, module_code(module));
    return source->scopes;
}

const struct site *sites_find(struct sites *sites, struct module *module,
                              struct file_address address)
{
    uint64_t key[] = {(uintptr_t)module, address.value};
    uint32_t id = interner_add(&sites->places, key, sizeof key);
    if (id == arrlenu(sites->found))
        arrput(sites->found, describe_site(scopes_of(sites, module), address));
    return sites->found[id];
}
