#include "symbolize/symbolizer.h"

#include <inttypes.h>
#include <libelf.h>
#include <string.h>

#include "arch/elf_machine.h"
#include "base/array.h"
#include "base/text.h"
#include "symbolize/code_shape.h"
#include "symbolize/demangle.h"
#include "symbolize/dwarf/scope_name.h"
#include "symbolize/dwarf/source_place.h"
#include "symbolize/elf/function_ranges.h"
#include "symbolize/elf/go_table.h"
#include "symbolize/elf/plt.h"
#include "symbolize/elf/symbols.h"

/* Linkers fold identical functions, which can give one address thousands of names. */
enum { MOST_ALIASES = 32 };

struct symbolizer {
    struct module *module;
    Elf *elf;
    struct debug_files *debug;
    struct symbols *symbols;
    struct plt *plt;
    struct go_table go;
    struct function_ranges *ranges; /* NULL until needed */
    struct scopes *scopes;          /* likewise */

    /* The latest answer, and the strings that it points to. Both are arrays. */
    struct named_frame *frames;
    char **texts;
};

struct symbolizer *symbolizer_create(struct module *module, const struct debug_search *search)
{
    return symbolizer_create_from(module, debug_files_create(module, search));
}

struct symbolizer *symbolizer_create_from(struct module *module, struct debug_files *taken)
{
    struct symbolizer *symbolizer = NEW(struct symbolizer);
    symbolizer->module = module_retain(module);
    symbolizer->elf = module_open_elf(module);
    symbolizer->debug = taken;
    symbolizer->symbols = symbols_create(symbolizer->elf, debug_files_symbols(symbolizer->debug));
    symbolizer->plt = plt_create(module, symbolizer->elf);
    symbolizer->go = go_table_open(module, symbolizer->elf);
    return symbolizer;
}

static void forget_answer(struct symbolizer *symbolizer)
{
    array_each(text, symbolizer->texts)
        free(*text);
    array_clear(symbolizer->texts);
    array_clear(symbolizer->frames);
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    forget_answer(symbolizer);
    arrfree(symbolizer->texts);
    arrfree(symbolizer->frames);
    scopes_destroy(symbolizer->scopes);
    function_ranges_destroy(symbolizer->ranges);
    plt_destroy(symbolizer->plt);
    symbols_destroy(symbolizer->symbols);
    debug_files_destroy(symbolizer->debug);
    elf_end(symbolizer->elf);
    module_release(symbolizer->module);
    free(symbolizer);
}

static const char *keep(struct symbolizer *symbolizer, char *text)
{
    arrput(symbolizer->texts, text);
    return text;
}

static const char *without_version(struct symbolizer *symbolizer, const char *symbol)
{
    return keep(symbolizer, memory_format("%.*s", (int)strcspn(symbol, "@"), symbol));
}

static bool find_range(struct symbolizer *symbolizer, struct file_address address,
                       struct function_range *range)
{
    if (!symbolizer->ranges)
        symbolizer->ranges = function_ranges_create(symbolizer->elf);
    return function_ranges_find(symbolizer->ranges, address, range);
}

/* The distinct shown names of all but the first symbol; NULL if there are none. */
static const char *list_aliases(struct symbolizer *symbolizer, const struct symbol *found,
                                const char *name)
{
    const char *seen[MOST_ALIASES + 1] = {name};
    size_t count = 1;
    const char *list = NULL;
    for (size_t i = 1; i < arrlenu(found) && i <= MOST_ALIASES; i++) {
        const char *alias = keep(symbolizer, demangle(without_version(symbolizer, found[i].name)));
        size_t at = 0;
        while (at < count && strcmp(seen[at], alias) != 0)
            at++;
        if (at < count)
            continue;
        seen[count++] = alias;
        list = list ? keep(symbolizer, memory_format("%s\n%s", list, alias)) : alias;
    }
    return list;
}

static void add_stub_frame(struct symbolizer *symbolizer, const char *callee)
{
    struct named_frame frame = {
        .name = keep(symbolizer, memory_format("%s@plt", keep(symbolizer, demangle(callee)))),
        .system_name = keep(symbolizer, memory_format("%s@plt", callee)),
    };
    arrput(symbolizer->frames, frame);
}

/* Such as Go's main.warm. A part of a function has a local symbol, unless it is numbered. */
static bool only_resembles_part(const struct symbol *symbol)
{
    const char *dot = strrchr(symbol->name, '.');
    return dot && symbol->binding != STB_LOCAL && !demangle_is_mangled(symbol->name) &&
           !strpbrk(dot, "0123456789") && !strchr(symbol->name, '@');
}

static void add_symbol_frame(struct symbolizer *symbolizer, const struct symbol *found)
{
    if (only_resembles_part(found)) {
        arrput(symbolizer->frames,
               ((struct named_frame){.name = found->name, .system_name = found->name}));
        return;
    }
    struct named_frame frame = {
        .system_name =
            keep(symbolizer, demangle_original(without_version(symbolizer, found->name)))};

    /* mold, alone among linkers, gives its stubs symbols. */
    const char *mark = strrchr(frame.system_name, '$');
    if (mark && (!strcmp(mark, "$plt") || !strcmp(mark, "$pltgot"))) {
        int length = (int)(mark - frame.system_name);
        add_stub_frame(symbolizer,
                       keep(symbolizer, memory_format("%.*s", length, frame.system_name)));
        return;
    }
    frame.name = keep(symbolizer, demangle(frame.system_name));
    frame.aliases = list_aliases(symbolizer, found, frame.name);
    arrput(symbolizer->frames, frame);
}

static bool name_from_plt(struct symbolizer *symbolizer, struct file_address address)
{
    const struct plt_stub *stub = plt_find(symbolizer->plt, address);
    if (!stub)
        return false;
    if (stub->callee) {
        add_stub_frame(symbolizer, stub->callee);
        return true;
    }
    SCOPED(array_free) struct symbol *ifunc = symbols_find(symbolizer->symbols, stub->resolver);
    if (!ifunc || ifunc->start.value != stub->resolver.value)
        return false;
    add_stub_frame(symbolizer, without_version(symbolizer, ifunc->name));
    return true;
}

/* A symbol with no size reaches no further than the unwind tables say its function does, or
 * failing those, than its instructions do. */
static bool in_one_function(struct symbolizer *symbolizer, const struct symbol *symbol,
                            struct file_address address)
{
    struct function_range range;
    if (find_range(symbolizer, address, &range))
        return range.start.value <= symbol->start.value;
    return !find_range(symbolizer, symbol->start, &range) &&
           !(symbols_are_only_exports(symbolizer->symbols) &&
             code_shape_ends_before(symbolizer->module, symbol, address));
}

static bool name_from_symbols(struct symbolizer *symbolizer, struct file_address address)
{
    SCOPED(array_free) struct symbol *found = symbols_find(symbolizer->symbols, address);
    if (!found || (!found->is_sized && !in_one_function(symbolizer, found, address)))
        return false;
    add_symbol_frame(symbolizer, found);
    return true;
}

static bool only_jumps_to(const struct module *module, const struct symbol *symbol,
                          struct file_address wanted)
{
    uint8_t code[MACHINE_LONGEST_STUB];
    uint64_t size = symbol->end.value - symbol->start.value;
    uint64_t target = 0;
    return size <= sizeof code && module_read_all(module, symbol->start, code, size) &&
           machine_stub_target(code, size, symbol->start.value, &target) && target == wanted.value;
}

/* Some kernels export from the vDSO only a jump to an unnamed body. The body takes the export's
 * name, unless two exports share it. */
static bool name_from_vdso_export(struct symbolizer *symbolizer, struct file_address address)
{
    struct function_range body;
    if (strcmp(module_path(symbolizer->module), "[vdso]") != 0 ||
        !find_range(symbolizer, address, &body))
        return false;
    const struct symbol *all = NULL;
    const struct symbol *export = NULL;
    size_t count = symbols_all(symbolizer->symbols, &all);
    for (size_t i = 0; i < count; i++) {
        if (!only_jumps_to(symbolizer->module, &all[i], body.start))
            continue;
        if (export && export->start.value != all[i].start.value)
            return false;
        export = &all[i];
    }
    return export && name_from_symbols(symbolizer, export->start);
}

static bool name_from_go_table(struct symbolizer *symbolizer, struct file_address address)
{
    struct go_function function;
    if (!go_table_find(&symbolizer->go, address, &function))
        return false;
    const char *name = keep(symbolizer, memory_copy_text(function.name));
    struct named_frame frame = {.name = name, .system_name = name};
    arrput(symbolizer->frames, frame);
    return true;
}

/* Names the signal trampoline as glibc and musl do, though neither exports it. Go has its own
 * name. */
static bool name_signal_return(struct symbolizer *symbolizer, struct file_address address)
{
    if (code_shape_libc_stub(symbolizer->module, address) != STUB_SIGNAL_RETURN)
        return false;
    struct named_frame frame = {.name = "__restore_rt", .system_name = "__restore_rt"};
    if (!name_from_go_table(symbolizer, address))
        arrput(symbolizer->frames, frame);
    return true;
}

static bool name_by_offset(struct symbolizer *symbolizer, struct file_address address)
{
    struct function_range range;
    if (find_range(symbolizer, address, &range))
        address = range.start;
    const char *module = text_base_name(module_path(symbolizer->module));
    struct named_frame frame = {
        .name = keep(symbolizer, memory_format("%s+0x%" PRIx64, module, address.value))};
    arrput(symbolizer->frames, frame);
    return true;
}

/* Try Go's table first, because Go's ELF symbols add ".abi0" to some names. */
static bool name_from_tables(struct symbolizer *symbolizer, struct file_address address)
{
    return name_from_go_table(symbolizer, address) || name_from_symbols(symbolizer, address);
}

static bool is_clone(const struct symbol *symbol)
{
    SCOPED(pointer_free) char *original = demangle_original(symbol->name);
    return strcmp(original, symbol->name) != 0;
}

static bool name_unless_clone(struct symbolizer *symbolizer, struct file_address address)
{
    SCOPED(array_free) struct symbol *found = symbols_find(symbolizer->symbols, address);
    return found && !is_clone(found) && name_from_tables(symbolizer, address);
}

/* Inlined calls, clones and cold parts take the names of the function's ordinary copy. DWARF alone
 * would call malloc __libc_malloc, and would spell a lambda otherwise than its symbol does. */
static bool name_from_copy(struct symbolizer *symbolizer, Dwarf_Die *die)
{
    SCOPED(array_free) struct file_address *starts = scopes_copies(symbolizer->scopes, die);
    array_each(start, starts)
        if (name_unless_clone(symbolizer, *start))
            return true;
    array_each(start, starts)
        if (name_from_tables(symbolizer, *start))
            return true;
    return false;
}

static bool name_from_entry(struct symbolizer *symbolizer, Dwarf_Die *die)
{
    const char *name = keep(symbolizer, scope_name_shown(symbolizer->scopes, die));
    const char *mangled = scope_name_mangled(die);
    if (name)
        arrput(symbolizer->frames,
               ((struct named_frame){.name = name, .system_name = mangled ? mangled : name}));
    return name != NULL;
}

static bool name_inlined(struct symbolizer *symbolizer, Dwarf_Die *die)
{
    if (name_from_copy(symbolizer, die)) {
        /* Where the linker folded identical functions, the copy may go by another one's name. */
        const char *mangled = scope_name_mangled(die);
        if (!mangled ||
            !strcmp(arrlast(symbolizer->frames).name, keep(symbolizer, demangle(mangled))))
            return true;
        (void)arrpop(symbolizer->frames);
    }
    return name_from_entry(symbolizer, die);
}

static void name_outermost(struct symbolizer *symbolizer, struct file_address address,
                           Dwarf_Die *die)
{
    if (die && (name_unless_clone(symbolizer, address) || name_from_copy(symbolizer, die)))
        return;
    if (!name_from_tables(symbolizer, address) && !(die && name_from_entry(symbolizer, die)))
        name_by_offset(symbolizer, address);
}

/* Gives the latest frame its place, and takes the place's text. A line can lie in another file
 * than its function's start, as after an #include within the body. */
static void place_frame(struct symbolizer *symbolizer, struct source_place place, Dwarf_Die *die)
{
    struct source_place start = die ? source_place_of_function(die) : (struct source_place){0};
    keep(symbolizer, start.file);
    keep(symbolizer, place.file);
    struct named_frame *frame = &arrlast(symbolizer->frames);
    frame->line = place.file ? place.line : 0;
    frame->file = frame->line ? place.file : start.file;
    if (start.file && !strcmp(frame->file, start.file))
        frame->start_line = start.line;
}

void symbolizer_open_dwarf(struct symbolizer *symbolizer)
{
    if (!symbolizer->scopes)
        symbolizer->scopes = scopes_create(symbolizer->debug, module_code(symbolizer->module));
}

static bool name_from_dwarf(struct symbolizer *symbolizer, struct file_address address)
{
    symbolizer_open_dwarf(symbolizer);
    struct scope_chain chain;
    if (!scopes_find(symbolizer->scopes, address, &chain))
        return false;

    struct source_place place = source_place_of_address(&chain.unit, address);
    for (size_t i = 0; i + 1 < chain.count; i++) {
        if (scopes_is_split_part(&chain.dies[i], &chain.dies[i + 1]))
            continue;
        if (name_inlined(symbolizer, &chain.dies[i]))
            place_frame(symbolizer, place, &chain.dies[i]);
        else
            free(place.file);
        place = source_place_of_call(&chain.dies[i]);
    }
    Dwarf_Die *function = chain.count ? &chain.dies[chain.count - 1] : NULL;
    name_outermost(symbolizer, address, function);
    place_frame(symbolizer, place, function);
    return true;
}

/* Each adds frames and gives true, or adds none. They are asked in order; the last always can. */
static bool (*const sources[])(struct symbolizer *, struct file_address) = {
    name_from_plt,    name_signal_return,    name_from_dwarf,
    name_from_tables, name_from_vdso_export, name_by_offset,
};

size_t symbolizer_find(struct symbolizer *symbolizer, struct file_address address,
                       const struct named_frame **frames)
{
    forget_answer(symbolizer);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (sources[i](symbolizer, address))
            break;
    *frames = symbolizer->frames;
    return arrlenu(symbolizer->frames);
}

bool symbolizer_is_stale(const struct symbolizer *symbolizer)
{
    return debug_files_are_stale(symbolizer->debug);
}
