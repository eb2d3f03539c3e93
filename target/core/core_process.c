#include "target/core/core_process.h"

#include <sys/param.h>

#include "arch/runtimes.h"
#include "base/sorted.h"
#include "target/live/descriptor_budget.h"
#include "target/live/system_call.h"

enum { PAGE = 4096, MOST_MODULES = 8192, MOST_REBUILT = 8 };

/* What is expected of a compressed core. A stack in a larger segment is part of some heap. */
enum { LARGEST_STACK = 16 << 20, STACK_IN_HEAP = 64 << 10, LARGEST_DATA = 4 << 20 };

/* Where the kernel maps its old page of system calls. */
#define KERNEL_ADDRESSES ((uint64_t)1 << 63)

DEFINE_ORDER(by_start, struct fixed_region, code.start)

/* The mappings that one load of one file made. */
struct load {
    const struct core_mapping *first, *end;
    bool has_image;
    struct image_outline image;
};

const struct core_module *core_process_module(const struct core_process *process, uint64_t address)
{
    const struct core_module *module = array_last_up_to(process->modules, start, address);
    return module && address < module->end ? module : NULL;
}

/* The file cannot stand in for what the process may have changed. */
static size_t read_from_module(const struct core_process *process, uint64_t address, void *bytes,
                               size_t size)
{
    const struct core_module *loaded = core_process_module(process, address);
    if (!loaded)
        return 0;
    struct file_address place = address_in_file(address, loaded->bias);
    return module_is_writable(loaded->module, place)
               ? 0
               : module_read(loaded->module, place, bytes, size);
}

static size_t read_memory(struct remote_source *source, uint64_t address, void *bytes, size_t size)
{
    struct core_process *process = (struct core_process *)source;
    size_t done = 0;
    for (size_t got = 1; got && done < size; done += got) {
        char *rest = (char *)bytes + done;
        got = core_file_read_memory(process->file, address + done, rest, size - done)
                  ?: read_from_module(process, address + done, rest, size - done);
    }
    return done;
}

static struct remote remote_of(struct core_process *process)
{
    pid_t pid = process->notes.pid;
    return (struct remote){pid, process->file->fd, .pid = pid, .source = &process->memory};
}

/* Stacks, what calls point to, and the headers and variables of modules. */
static void expect_reads(struct core_file *file, const struct core_notes *notes)
{
    array_each(thread, notes->threads) {
        uint64_t sp = thread->stopped.registers.values[REGISTER_SP];
        /* After an overflow, sp is below its stack. */
        const struct core_segment *stack = core_file_segment(file, sp + PAGE);
        bool is_whole = stack && stack->end - sp <= LARGEST_STACK;
        core_file_expect(file, sp - RED_ZONE_SIZE, RED_ZONE_SIZE);
        core_file_expect(file, sp, PAGE);
        core_file_expect(file, sp + PAGE, is_whole ? LARGEST_STACK : STACK_IN_HEAP);
        core_file_expect(file, thread->stopped.thread_pointer - GLIBC_THREAD_FARTHEST, PAGE);
        for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
            core_file_expect(file, thread->stopped.call.arguments[i] & -(uint64_t)PAGE, 2L * PAGE);
    }
    array_each(mapping, notes->mappings) {
        const struct core_segment *segment = core_file_segment(file, mapping->start);
        bool is_data = segment && segment->is_writable;
        core_file_expect(file, mapping->start, is_data ? LARGEST_DATA : PAGE);
        if (is_data)
            core_file_expect(file, mapping->end, LARGEST_DATA); /* its .bss */
    }
    core_file_expect(file, notes->vdso, LARGEST_DATA);
}

/* lld and mold map a file's first page several times, so offset 0 need not begin another load. */
static struct load load_from(struct core_process *process, const struct core_mapping *first)
{
    const struct core_mapping *last = &arrlast(process->notes.mappings);
    struct load load = {first, .end = first + 1};
    load.has_image =
        !first->file_offset && loaded_image_outline(remote_of(process), first->start, &load.image);
    for (const struct core_mapping *next = load.end; next <= last; next++) {
        bool is_same = strcmp(next->path, first->path) == 0;
        /* Another file within the image has taken the place of its code, for huge pages. */
        if (load.has_image ? next->start >= load.image.end
                           : !is_same || (!next->file_offset && next->start != next[-1].end))
            break;
        if (is_same)
            load.end = next + 1;
    }
    return load;
}

static bool is_code_of(const struct module *module, const struct core_mapping *mapping,
                       uint64_t page)
{
    struct module_code code = module_code(module);
    uint64_t size = roundup(code.end.value, page) - code.start.value / page * page;
    return mapping->file_offset == code.file_offset / page * page &&
           mapping->end - mapping->start == size;
}

static bool is_inside_code(const struct module *module, const struct core_mapping *mapping,
                           uint64_t page)
{
    struct module_code code = module_code(module);
    return mapping->file_offset > code.file_offset &&
           mapping->file_offset - code.file_offset + (mapping->end - mapping->start) <
               code.end.value - code.start.value + page;
}

/* Only a segment gives permissions. Failing that, the headers say where the code should be. */
static bool is_code(const struct core_process *process, const struct load *load,
                    const struct core_mapping *mapping, const struct module *module)
{
    const struct core_segment *segment = core_file_segment(process->file, mapping->start);
    if (segment)
        return segment->is_code;
    if (load->has_image)
        return mapping->start < load->image.code_end && mapping->end > load->image.code_start;
    uint64_t page = process->notes.page_size;
    return !module || !module_is_readable(module) || is_code_of(module, mapping, page) ||
           is_inside_code(module, mapping, page);
}

/* Data files and shared memory are mapped too, and generated code may be in the latter. */
static bool may_be_module(struct core_process *process, const struct load *load)
{
    char first;
    if (!load->has_image && !load->first->file_offset &&
        core_file_read_memory(process->file, load->first->start, &first, 1))
        return false;
    for (const struct core_mapping *mapping = load->first; mapping < load->end; mapping++)
        if (is_code(process, load, mapping, NULL))
            return true;
    return false;
}

static bool has_layout_of(const struct load *load, const struct module *module, uint64_t page)
{
    for (const struct core_mapping *mapping = load->first; mapping < load->end; mapping++)
        if (is_code_of(module, mapping, page))
            return true;
    return false;
}

static struct core_module open_module(struct core_process *process, const struct load *load,
                                      const struct file_search *search)
{
    struct core_module loaded = {load->first->start, load->end[-1].end, .bias = load->image.bias};
    loaded.is_program = loaded.start <= process->notes.entry && process->notes.entry < loaded.end;
    SCOPED(pointer_free) char *path = memory_copy_text(load->first->path);
    path[maps_length_without_deleted(path)] = '\0';
    struct wanted_file wanted = {path, loaded.is_program, remote_of(process), loaded.start,
                                 load->has_image ? &load->image : NULL};
    struct found_file found = file_search_find(search, &wanted);
    if (found.state == DUMP_FILE_TRUSTED && !load->has_image &&
        !has_layout_of(load, found.module, process->notes.page_size)) {
        module_release(TAKE(found.module));
        found.state = DUMP_FILE_CHANGED;
    }
    /* gcore keeps the code of a deleted file. Each copy may take LOADED_IMAGE_LIMIT. */
    char last;
    if (!found.module && load->has_image &&
        core_file_read_memory(process->file, load->image.code_end - 1, &last, 1) &&
        process->rebuilt++ < MOST_REBUILT)
        found.module = loaded_image_rebuild(wanted.remote, loaded.start, path);
    loaded.module = found.module ?: module_create_absent(path, load->image.build_id.text);
    loaded.state = found.state;
    return loaded;
}

static void add_module(struct core_process *process, const struct load *load,
                       struct core_module loaded, struct fixed_region **regions)
{
    for (const struct core_mapping *mapping = load->first; mapping < load->end; mapping++) {
        if (!is_code(process, load, mapping, loaded.module))
            continue;
        if (!load->has_image)
            loaded.bias = module_bias(loaded.module, mapping->start, mapping->end - mapping->start,
                                      mapping->file_offset);
        struct code_region code = {mapping->start, mapping->end, loaded.bias,
                                   module_retain(loaded.module)};
        arrput(*regions,
               ((struct fixed_region){code, loaded.is_program ? CODE_PROGRAM : CODE_LIBRARY}));
    }
    arrput(process->modules, loaded);
}

/* gcore leaves out a file's unchanged pages, save an ELF header if coredump_filter asks for it. */
static bool is_left_out(const struct core_process *process, const struct load *load)
{
    for (const struct core_mapping *mapping = load->first; mapping < load->end; mapping++)
        if (core_file_segment(process->file, mapping->start))
            return false;
    return !load->has_image;
}

static bool has_any_image(struct core_process *process)
{
    array_each(mapping, process->notes.mappings) {
        struct image_outline image = {0};
        if (!mapping->file_offset &&
            loaded_image_outline(remote_of(process), mapping->start, &image))
            return true;
    }
    return false;
}

/* V8 maps a part of its own file a second time, with no header. */
static bool reuse_module(const struct core_process *process, const struct load *load,
                         struct core_module *loaded)
{
    array_each(known, process->modules) {
        if (strcmp(module_path(known->module), load->first->path) != 0 ||
            !module_is_readable(known->module))
            continue;
        *loaded =
            (struct core_module){load->first->start, load->end[-1].end,
                                 .module = module_retain(known->module), .state = known->state};
        return true;
    }
    return false;
}

DEFINE_ORDER(by_module_start, struct core_module, start)

/* Those with headers come first, so that the others can share their files. */
static void add_files(struct core_process *process, const struct file_search *search,
                      struct fixed_region **regions)
{
    size_t count = arrlenu(process->notes.mappings);
    bool keeps_headers = has_any_image(process); /* then a file that is left out is data */
    SCOPED(array_free) struct load *loads = NULL, *headless = NULL;
    for (size_t i = 0; i < count;) {
        struct load load = load_from(process, &process->notes.mappings[i]);
        struct load **list = load.has_image ? &loads : &headless;
        arrput(*list, load);
        i += (size_t)(load.end - load.first);
    }
    array_extend(loads, headless);
    array_each(load, loads) {
        process->lacks_modules =
            arrlenu(process->modules) == MOST_MODULES || !module_set_may_open(process->set);
        if (process->lacks_modules)
            break;
        struct core_module loaded;
        if (!load->has_image && load->first->file_offset && reuse_module(process, load, &loaded))
            add_module(process, load, loaded, regions);
        else if (!(keeps_headers && is_left_out(process, load)) && may_be_module(process, load))
            add_module(process, load, open_module(process, load, search), regions);
    }
    array_sort(process->modules, by_module_start);
}

static const struct core_module *module_around(const struct core_process *process,
                                               const struct core_segment *segment)
{
    const struct core_module *module = array_last_up_to(process->modules, start, segment->end - 1);
    return module && module->end > segment->start ? module : NULL;
}

static bool is_of_file(const struct core_process *process, const struct core_segment *segment)
{
    const struct core_mapping *mapping =
        array_last_up_to(process->notes.mappings, start, segment->end - 1);
    return mapping && mapping->end > segment->start;
}

/* The kernel may put the vDSO, or anything else, in a gap between a module's segments. */
static bool covers_code_of(const struct core_segment *segment, const struct core_module *loaded)
{
    struct module_code code = module_code(loaded->module);
    return segment->start < address_in_process(code.end, loaded->bias) &&
           segment->end > address_in_process(code.start, loaded->bias);
}

static void add_other_code(struct core_process *process, struct fixed_region **regions)
{
    array_each(segment, process->file->segments) {
        const struct core_module *around = module_around(process, segment);
        if (!segment->is_code || (around && is_of_file(process, segment)))
            continue;
        struct fixed_region region = {{.start = segment->start, .end = segment->end}, CODE_LIBRARY};
        if (around && covers_code_of(segment, around)) { /* a copy of its code */
            region.kind = around->is_program ? CODE_PROGRAM : CODE_LIBRARY;
            region.code.module = module_retain(around->module);
            region.code.bias = around->bias;
        } else if (segment->start == process->notes.vdso || segment->start >= KERNEL_ADDRESSES) {
            struct map_entry entry = {segment->start, segment->end,
                                      .name = segment->start == process->notes.vdso ? "[vdso]"
                                                                                    : "[vsyscall]"};
            region.code.module = module_set_open_special(process->set, remote_of(process), &entry);
            region.code.bias =
                module_bias(region.code.module, entry.start, entry.end - entry.start, 0);
        } else {
            region.kind = CODE_JIT;
            region.code.module = module_set_placeholder(process->set, "[jit]");
        }
        arrput(*regions, region);
    }
}

static bool check_program(const struct core_process *process, const char *given,
                          struct error *error)
{
    array_each(loaded, process->modules) {
        const char *id = module_build_id(loaded->module);
        if (!loaded->is_program)
            continue;
        return loaded->state == DUMP_FILE_SAME || loaded->state == DUMP_FILE_TRUSTED ||
               error_set(error, "%s is not its program, which was %s%s%s", given,
                         module_path(loaded->module), *id ? " with build id " : "", id);
    }
    return error_set(error, "it does not say where its program was, so --exe cannot be used");
}

struct core_process *core_process_open(int fd, const struct file_search *search,
                                       struct error *error)
{
    OWNED(core_process) *process = NEW(struct core_process);
    process->memory.read = read_memory;
    process->set = module_set_create();
    descriptor_budget_create(); /* raises the limit, since each module takes one */
    process->file = core_file_open(fd, error);
    if (!process->file || !core_notes_read(&process->notes, process->file, error))
        return NULL;
    expect_reads(process->file, &process->notes);
    process->size = core_file_size(process->file);

    SCOPED(array_free) struct fixed_region *regions = NULL;
    add_files(process, search, &regions);
    add_other_code(process, &regions);
    array_each(thread, process->notes.threads)
        system_call_confirm(remote_of(process), &thread->stopped);
    array_sort(regions, by_start);
    process->space = address_space_create_fixed(regions, remote_of(process));
    if (search->program && !check_program(process, search->program, error))
        return NULL;
    return TAKE(process);
}

void core_process_destroy(struct core_process *process)
{
    address_space_release(&process->space);
    array_each(loaded, process->modules)
        module_release(loaded->module);
    arrfree(process->modules);
    module_set_destroy(process->set);
    core_notes_clear(&process->notes);
    core_file_release(&process->file);
    free(process);
}
