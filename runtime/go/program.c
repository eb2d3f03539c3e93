#include "runtime/go/program.h"

#include "arch/instruction.h"
#include "base/array.h"
#include "base/scope.h"
#include "symbolize/elf/sections.h"

enum { SEARCHED_CODE = 2048 };

/* Since Go 1.18, the version follows this in the file, after a byte with its length. */
struct build_info {
    char magic[14];
    uint8_t pointer_size, flags, padding[16];
    uint8_t version_length;
    char version[GO_LONGEST_VERSION - 1];
};

enum { HAS_INLINE_VERSION = 2 };

struct go_string {
    uint64_t bytes, length;
};

/* False if the file is not Go's. */
static bool read_version(struct go_program *program, const struct module *module, Elf *elf)
{
    for (struct section section = {0}; section_next(elf, &section);) {
        if (strcmp(section.name, ".go.buildinfo") != 0)
            continue;
        struct build_info info = {0};
        module_read(module, (struct file_address){section.header.sh_addr}, &info, sizeof info);
        if (memcmp(info.magic, "\xff Go buildinf:", sizeof info.magic) == 0 &&
            (info.flags & HAS_INLINE_VERSION) && info.version_length <= sizeof info.version)
            memcpy(program->version, info.version, info.version_length);
        return true;
    }
    return false;
}

/* The addresses in the process of the globals that a function uses, as an array. It may have some
 * of the next function's too, so each must be checked. */
static uint64_t *list_globals(const struct go_program *program, const struct go_function *function)
{
    unsigned char code[SEARCHED_CODE];
    size_t size = *function->name
                      ? module_read(program->table.module, function->start, code, sizeof code)
                      : 0;
    uint64_t *globals = NULL, start = address_in_process(function->start, program->bias);
    for (size_t done = 0; done < size;) {
        struct instruction instruction = instruction_decode(code + done, size - done);
        if (!instruction.length)
            break;
        uint64_t global;
        if (instruction_find_global(code + done, size - done, start + done, &global))
            arrput(globals, global);
        done += instruction.length;
    }
    return globals;
}

/* The main goroutine comes first, and its start shows whether the layout is right. */
static bool take_goroutines(struct go_program *program, uint64_t address)
{
    struct go_slice all;
    struct go_g_start g;
    struct go_function function;
    uint64_t first, start;
    if (!remote_read_all(program->remote, address, &all, sizeof all) || !all.length ||
        all.length > all.capacity ||
        !remote_read_all(program->remote, all.items, &first, sizeof first) ||
        !go_layout_read_g_start(program->remote, first, &g) ||
        !remote_read_all(program->remote, first + program->layout->start, &start, sizeof start) ||
        !go_table_find(&program->table, address_in_file(start, program->bias), &function) ||
        address_in_process(function.start, program->bias) != start)
        return false;
    program->all_goroutines = address;
    return true;
}

static bool take_module_data(struct go_program *program, uint64_t address)
{
    uint64_t header, data;
    if (!remote_read_all(program->remote, address, &header, sizeof header) ||
        address_in_file(header, program->bias).value != program->table.header ||
        !remote_read_all(program->remote, address + program->layout->function_data, &data,
                         sizeof data))
        return false;
    program->function_data = address_in_file(data, program->bias);
    return true;
}

/* The words are constants, which a core leaves out, so they come from the file. */
static bool read_reason(struct go_program *program, uint64_t table, size_t index)
{
    struct go_string string;
    char *text = memset(program->wait_reasons[index], 0, GO_LONGEST_REASON);
    return remote_read_all(program->remote, table + index * sizeof string, &string,
                           sizeof string) &&
           string.length && string.length < GO_LONGEST_REASON &&
           module_read_all(program->table.module, address_in_file(string.bytes, program->bias),
                           text, string.length);
}

/* The table's length is not known, but the runtime uses no number beyond it. */
static bool take_wait_reasons(struct go_program *program, uint64_t address)
{
    if (!read_reason(program, address, 1) ||
        strcmp(program->wait_reasons[1], "GC assist marking") != 0)
        return false;
    for (size_t i = 2; i < GO_MOST_REASONS && read_reason(program, address, i); i++)
        continue;
    return true;
}

/* Each global is found in the code of a function that every program has. A row with the same name
 * as the next has that to fall back on. */
static const struct {
    const char *name, *user;
    bool (*take)(struct go_program *program, uint64_t address);
} globals[] = {
    {"runtime.allgs", "runtime.allgadd", take_goroutines},
    {"runtime.firstmoduledata", "runtime.modulesinit", take_module_data},
    {"runtime.waitReasonStrings", "runtime.goroutineheader", take_wait_reasons},
    /* Where nothing is inlined. */
    {"runtime.waitReasonStrings", "runtime.waitReason.String", take_wait_reasons},
};

static bool find_global(struct go_program *program, size_t row, const struct go_function *user)
{
    SCOPED(array_free) uint64_t *addresses = list_globals(program, user);
    array_each(address, addresses)
        if (globals[row].take(program, *address))
            return true;
    return false;
}

static bool find_globals(struct go_program *program, struct error *error)
{
    const char *names[COUNT_OF(globals)];
    struct go_function users[COUNT_OF(globals)] = {0};
    for (size_t i = 0; i < COUNT_OF(globals); i++)
        names[i] = globals[i].user;
    go_table_find_named(&program->table, names, COUNT_OF(names), users);
    bool is_found = false;
    for (size_t i = 0; i < COUNT_OF(globals); i++) {
        is_found = is_found || find_global(program, i, &users[i]);
        if (i + 1 < COUNT_OF(globals) && strcmp(globals[i].name, globals[i + 1].name) == 0)
            continue;
        if (!is_found)
            return error_set(error, "%s is missing, or is not as %s lays it out", globals[i].name,
                             program->version);
        is_found = false;
    }
    return true;
}

static bool check_version(struct go_program *program, struct error *error)
{
    program->layout = go_layout_find(program->version);
    return program->layout ||
           error_set(error, "stacktap knows Go 1.%u to 1.%u, and this is %s",
                     go_layouts[0].first_minor, go_layouts[go_layout_count - 1].last_minor,
                     *program->version ? program->version : "another version");
}

enum go_program_kind go_program_open(struct go_program *program, const struct module *module,
                                     struct load_bias bias, struct remote remote,
                                     struct error *error)
{
    *program = (struct go_program){.remote = remote, .bias = bias};
    Elf *elf = module_open_elf(module);
    bool is_go = read_version(program, module, elf);
    if (is_go)
        program->table = go_table_open(module, elf);
    elf_end(elf);
    if (!is_go)
        return GO_PROGRAM_NONE;
    bool is_known = check_version(program, error) &&
                    (program->table.function_count ||
                     error_set(error, "the program's table of functions is missing or damaged")) &&
                    find_globals(program, error);
    return is_known ? GO_PROGRAM_KNOWN : GO_PROGRAM_UNREADABLE;
}
