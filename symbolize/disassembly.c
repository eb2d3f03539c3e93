#include "symbolize/disassembly.h"

#include <string.h>

#include "arch/instruction.h"
#include "base/array.h"
#include "base/text.h"
#include "symbolize/debug_files/saved_code.h"
#include "symbolize/elf/function_ranges.h"
#include "symbolize/elf/go_table.h"
#include "symbolize/elf/symbols.h"
#include "symbolize/module_worker.h"
#include "symbolize/opcodes.h"
#include "symbolize/symbolizer.h"

enum { LARGEST_ANSWER = 1 << 30 };

struct job {
    struct module *saved;
    const struct debug_search *search;
    const struct wanted_address *wanted;
    size_t count;

    /* In the worker. */
    struct module *module; /* NULL if no file holds the code */
    struct error error;
    struct debug_files *files;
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
    struct tables tables = {symbols_create(elf, debug_files_symbols(job->files)),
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
        message_put_number(out, address.value);
        message_put_number(out, part.start.value);
        message_put_number(out, spelled.length);
        message_put_number(out, frames->line);
        message_put_text(out, frames->file);
        message_put_text(out, frames[count - 1].name);
        message_put_text(out, count > 1 ? frames->name : NULL);
        message_put_text(out, spelled.text);
        message_put_text(
            out, name_target(symbolizer, part, address, instruction_decode(bytes + at, got - at)));
        at += spelled.length;
    }
    return part.start.value + at;
}

static void open_files(void *context)
{
    struct job *job = context;
    struct debug_search search = job->search ? *job->search : (struct debug_search){0};
    search.warner = &parse_child_warner;
    job->module = saved_code_open(job->saved, &search, &job->error);
    if (job->module)
        job->files = debug_files_open(job->module, &search, DEBUG_NEED_DWARF);
}

/* An error or NULL, and then the instructions. */
static bool answer(void *context, const void *question, size_t size, FILE *out)
{
    (void)question, (void)size;
    const struct job *job = context;
    message_put_text(out, job->module ? NULL : job->error.message);
    if (!job->module)
        return true;
    SCOPED(array_free) struct function_range *parts = find_parts(job);
    OWNED(symbolizer) *symbolizer = symbolizer_create_from(job->module, job->files);
    uint64_t done = 0;
    array_each(part, parts) {
        if (part->start.value < done)
            part->start.value = done;
        if (part->start.value < part->end.value)
            done = write_part(out, job->module, symbolizer, *part);
    }
    return true;
}

static const char *read_text(struct disassembly *disassembly, struct message *message, bool is_raw)
{
    const char *raw = message_optional_text(message) ?: "";
    SCOPED(pointer_free) char *text = is_raw ? memory_copy_text(raw) : text_clean(raw);
    return interner_keep(&disassembly->texts, text);
}

/* NULL if the message is malformed. Readers rely on instructions that ascend with no overlap. */
static struct disassembly *read_instructions(struct message *message)
{
    OWNED(disassembly) *disassembly = NEW(struct disassembly);
    for (uint64_t end = 0; message_has_more(message);) {
        struct listed_instruction listed;
        listed.address.value = message_number(message, UINT64_MAX - UINT8_MAX);
        listed.part.value = message_number(message, listed.address.value);
        listed.length = (uint32_t)message_number(message, UINT8_MAX);
        listed.line = (uint32_t)message_number(message, UINT32_MAX);
        listed.file = read_text(disassembly, message, true);
        listed.function = read_text(disassembly, message, false);
        listed.inlined = read_text(disassembly, message, false);
        listed.text = read_text(disassembly, message, false);
        listed.target = read_text(disassembly, message, false);
        message->is_malformed |= listed.address.value < end || !listed.length;
        end = listed.address.value + listed.length;
        arrput(disassembly->instructions, listed);
    }
    return message_is_done(message) ? TAKE(disassembly) : NULL;
}

static struct disassembly *disassemble(struct job *job, struct error *error)
{
    SCOPED(pointer_free) char *path = text_clean(module_path(job->saved));
    if (!*module_build_id(job->saved)) {
        error_format(error,
                     "%s has no build id, so no file is known to hold the code that was sampled; "
                     "link it with -Wl,--build-id and record again",
                     path);
        return NULL;
    }
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    struct parse_job work = {open_files, NULL, answer, job, .largest_answer = LARGEST_ANSWER};
    enum parse_result result = module_worker_ask(&worker, work, job->saved, job->search, NULL, 0);
    const char *refusal = message_optional_text(&worker.answer);
    struct disassembly *disassembly = refusal ? NULL : read_instructions(&worker.answer);
    SCOPED(pointer_free) char *reason = refusal ? text_clean(refusal) : NULL;
    if (reason)
        error_format(error, "%s", reason);
    else if (result == PARSE_UNAVAILABLE)
        error_format(error, "%s cannot be read now; try again, or leave out --asm", path);
    else if (!disassembly)
        error_format(error, "disassembling %s %s; the file may be corrupt, so leave out --asm",
                     path, result == PARSE_TIMED_OUT ? "took too long" : "crashed");
    return disassembly;
}

struct disassembly *disassembly_create(const char *path, const char *build_id,
                                       const struct debug_search *search,
                                       const struct wanted_address *wanted, size_t count,
                                       struct error *error)
{
    struct job job = {module_create_saved(path, build_id), search, wanted, .count = count};
    struct disassembly *disassembly = disassemble(&job, error);
    module_release(job.saved);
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
