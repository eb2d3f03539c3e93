#include "symbolize/disassembly.h"

#include <string.h>

#include "arch/instruction.h"
#include "base/array.h"
#include "base/text.h"
#include "base/worker.h"
#include "symbolize/elf/function_ranges.h"
#include "symbolize/elf/go_table.h"
#include "symbolize/elf/symbols.h"
#include "symbolize/opcodes.h"
#include "symbolize/symbolizer.h"

struct job {
    struct module *module;
    const struct debug_search *search;
    const struct wanted_address *wanted;
    size_t count;
};

/* What the child writes for an instruction. Its five texts follow, each ending in a NUL. */
struct record {
    struct file_address address, part;
    uint32_t length, line;
};

struct tables {
    struct symbols *symbols;
    struct function_ranges *ranges;
    struct go_table go;
};

/* Instructions vary in length, so reading must begin at one that is known. */
static bool find_part(const struct tables *tables, struct wanted_address wanted,
                      struct function_range *part)
{
    SCOPED(array_free) struct symbol *symbol = symbols_find(tables->symbols, wanted.address);
    struct file_address next = {wanted.address.value + 1};
    struct go_function go;
    if (symbol && symbol->is_sized)
        *part = (struct function_range){symbol->start, symbol->end};
    else if (function_ranges_find(tables->ranges, wanted.address, part))
        return true;
    else if (go_table_find(&tables->go, wanted.address, &go))
        *part = (struct function_range){go.start, next};
    else if (symbol && !symbols_are_only_exports(tables->symbols))
        *part = (struct function_range){symbol->start, next};
    else if (wanted.starts_instruction)
        *part = (struct function_range){wanted.address, next};
    else
        return false;
    return true;
}

static int by_start_then_longest(const void *left, const void *right)
{
    const struct function_range *a = left, *b = right;
    return a->start.value != b->start.value ? COMPARE(a->start.value, b->start.value)
                                            : COMPARE(b->end.value, a->end.value);
}

/* An array. */
static struct function_range *find_parts(const struct job *job)
{
    Elf *elf = module_open_elf(job->module);
    OWNED(debug_files) *debug = debug_files_create(job->module, job->search);
    struct tables tables = {symbols_create(elf, debug_files_symbols(debug)),
                            function_ranges_create(elf), go_table_open(job->module, elf)};
    struct function_range *parts = NULL, part;
    for (size_t i = 0; i < job->count; i++)
        if (find_part(&tables, job->wanted[i], &part) &&
            part.end.value - part.start.value <= DISASSEMBLY_LARGEST_FUNCTION)
            arrput(parts, part);
    function_ranges_destroy(tables.ranges);
    symbols_destroy(tables.symbols);
    elf_end(elf);
    array_sort(parts, by_start_then_longest);
    return parts;
}

static void write_text(FILE *out, const char *text)
{
    fputs(text ? text : "", out);
    fputc('\0', out);
}

static const char *name_target(struct symbolizer *symbolizer, struct function_range part,
                               struct file_address address, struct instruction instruction)
{
    struct file_address target = {address.value + instruction.length +
                                  (uint64_t)instruction.operand};
    bool jumps = instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_BRANCH;
    bool leaves = target.value < part.start.value || target.value >= part.end.value;
    if (instruction.kind != INSTRUCTION_CALL && !(jumps && leaves))
        return NULL;
    const struct named_frame *frames = NULL;
    size_t count = symbolizer_find(symbolizer, target, &frames);
    return frames[count - 1].name;
}

/* Gives the address at which it stopped. */
static uint64_t write_part(FILE *out, const struct module *module, struct symbolizer *symbolizer,
                           struct function_range part)
{
    size_t size = part.end.value - part.start.value, at = 0;
    SCOPED(pointer_free) unsigned char *bytes = memory_allocate(size + LONGEST_INSTRUCTION, 1);
    size_t got = module_read(module, part.start, bytes, size + LONGEST_INSTRUCTION);
    while (at < size && at < got) {
        struct file_address address = {part.start.value + at};
        struct instruction_text spelled = opcodes_format(bytes + at, got - at, address);
        const struct named_frame *frames = NULL;
        size_t count = symbolizer_find(symbolizer, address, &frames);
        struct record record = {address, part.start, (uint32_t)spelled.length, frames->line};
        fwrite(&record, sizeof record, 1, out);
        write_text(out, frames->file);
        write_text(out, frames[count - 1].name);
        write_text(out, count > 1 ? frames->name : NULL);
        write_text(out, spelled.text);
        write_text(
            out, name_target(symbolizer, part, address, instruction_decode(bytes + at, got - at)));
        at += spelled.length;
    }
    worker_checkpoint(out);
    return part.start.value + at;
}

static void work(void *context, FILE *out)
{
    const struct job *job = context;
    SCOPED(array_free) struct function_range *parts = find_parts(job);
    /* Finding the parts has already warned of unusable files. */
    struct debug_search quiet = job->search ? *job->search : (struct debug_search){0};
    quiet.warner = NULL;
    OWNED(symbolizer) *symbolizer = symbolizer_create(job->module, &quiet);
    uint64_t done = 0;
    array_each(part, parts) {
        if (part->start.value < done)
            part->start.value = done;
        if (part->start.value < part->end.value)
            done = write_part(out, job->module, symbolizer, *part);
    }
}

static const char *read_text(struct disassembly *disassembly, const char **cursor, bool is_raw)
{
    SCOPED(pointer_free) char *text = is_raw ? memory_copy_text(*cursor) : text_clean(*cursor);
    *cursor += strlen(*cursor) + 1;
    uint32_t id = interner_add(&disassembly->texts, text, strlen(text));
    return disassembly->texts.entries[id].bytes;
}

struct disassembly *disassembly_create(struct module *module, const struct debug_search *search,
                                       const struct wanted_address *wanted, size_t count,
                                       struct error *error)
{
    SCOPED(worker_clear)
    struct worker result = worker_run(work, &(struct job){module, search, wanted, count});
    if (!result.finished) {
        SCOPED(pointer_free) char *path = text_clean(module_path(module));
        error_format(error, "disassembling %s %s; the file may be corrupt, so leave out --asm",
                     path, result.timed_out ? "took too long" : "crashed");
        return NULL;
    }
    struct disassembly *disassembly = NEW(struct disassembly);
    for (const char *cursor = result.output;
         cursor && cursor < result.output + arrlenu(result.output);) {
        struct record record;
        memcpy(&record, cursor, sizeof record);
        cursor += sizeof record;
        struct listed_instruction listed = {.address = record.address,
                                            .part = record.part,
                                            .length = record.length,
                                            .line = record.line};
        listed.file = read_text(disassembly, &cursor, true);
        listed.function = read_text(disassembly, &cursor, false);
        listed.inlined = read_text(disassembly, &cursor, false);
        listed.text = read_text(disassembly, &cursor, false);
        listed.target = read_text(disassembly, &cursor, false);
        arrput(disassembly->instructions, listed);
    }
    return disassembly;
}

void disassembly_destroy(struct disassembly *disassembly)
{
    if (!disassembly)
        return;
    arrfree(disassembly->instructions);
    interner_clear(&disassembly->texts);
    free(disassembly);
}

static int by_covering(const void *key, const void *element)
{
    uint64_t address = ((const struct file_address *)key)->value;
    const struct listed_instruction *listed = element;
    return address < listed->address.value ? -1 : address - listed->address.value >= listed->length;
}

const struct listed_instruction *disassembly_find(const struct disassembly *disassembly,
                                                  struct file_address address)
{
    const struct listed_instruction *all = disassembly->instructions;
    return all ? bsearch(&address, all, arrlenu(all), sizeof *all, by_covering) : NULL;
}
