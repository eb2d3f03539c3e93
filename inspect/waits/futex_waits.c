#include "inspect/waits/futex_waits.h"

#include <linux/futex.h>
#include <string.h>

#include "base/array.h"
#include "base/sorted.h"
#include "base/text.h"
#include "inspect/waits/glibc_objects.h"
#include "profile/futex_function.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/module_worker.h"
#include "symbolize/variables.h"

enum { FUTEX_ADDRESS_ARGUMENT = 0, FUTEX_TIMEOUT_ARGUMENT = 3 };
enum { MOST_WORKERS = 8 };

static const char *const standard_streams[] = {"stdin", "stdout", "stderr"};

enum glibc_form { GLIBC_UNCHECKED, GLIBC_ABSENT, GLIBC_SHARED, GLIBC_LINKED_IN };

struct module_info {
    const struct module *module; /* retained by `variables` */
    struct variables *variables;
    enum glibc_form glibc;
    bool has_looked_up_streams;
    struct variable streams[COUNT_OF(standard_streams)];
};

struct futex_waits {
    struct dump *dump;
    const struct debug_search *search;
    struct module_info *modules; /* array */
};

struct futex_waits *futex_waits_create(struct dump *dump, const struct debug_search *search)
{
    struct futex_waits *futexes = NEW(struct futex_waits);
    *futexes = (struct futex_waits){dump, search, NULL};
    return futexes;
}

void futex_waits_destroy(struct futex_waits *futexes)
{
    array_each(info, futexes->modules)
        variables_destroy(info->variables);
    arrfree(futexes->modules);
    free(futexes);
}

static void open_module(void *module)
{
    module_open(module);
}

/* The note comes from glibc's start-up code; musl and Go have none. */
static bool answer_is_linked_in(void *module, const void *question, size_t size, FILE *out)
{
    (void)question, (void)size;
    Elf *elf = module_open_elf(module);
    struct section section;
    message_put_number(out, elf_file_section(elf, ".note.ABI-tag", &section) &&
                                !elf_file_section(elf, ".gnu.version_r", &section));
    elf_end(elf);
    return true;
}

static enum glibc_form glibc_form_of(struct module *module, const struct debug_search *search)
{
    static const char *const libraries[] = {"libc.so.6", "libc-2.", "libpthread.so.0",
                                            "libpthread-2."};
    const char *name = text_base_name(module_path(module));
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (text_starts_with(name, libraries[i]))
            return GLIBC_SHARED;
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    struct parse_job job = {open_module, NULL, answer_is_linked_in, module,
                            .largest_answer = sizeof(uint64_t)};
    bool is_linked_in =
        module_is_readable(module) &&
        module_worker_ask(&worker, job, module, search, NULL, 0) == PARSE_ANSWERED &&
        message_number(&worker.answer, true);
    return is_linked_in ? GLIBC_LINKED_IN : GLIBC_ABSENT;
}

/* Borrowed until the next call. */
static struct module_info *module_info_of(struct futex_waits *futexes, struct module *module)
{
    array_each(info, futexes->modules)
        if (info->module == module)
            return info;
    struct module_info info = {module, variables_create(module, futexes->search),
                               .glibc = GLIBC_UNCHECKED};
    if (arrlenu(futexes->modules) % MOST_WORKERS == 0)
        array_each(earlier, futexes->modules)
            variables_stop_worker(earlier->variables);
    arrput(futexes->modules, info);
    return &arrlast(futexes->modules);
}

/* The code that starts last at or below `address`, or NULL. A module's data follows its code. */
static const struct code_region *region_below(const struct inspected_process *process,
                                              uint64_t address)
{
    struct code_map code = address_space_code(process->space);
    return sorted_last_up_to(code.regions, code.count, start, address);
}

/* Reads the names from the leaf up to the first that says what is waited for. False if the leaf
 * is not glibc's own, as with a program that calls syscall(). */
static bool read_names(const struct dump_thread *thread, struct glibc_wait *wait)
{
    const char *module = NULL;
    array_each(frame, thread->frames) {
        if (frame->kind == CODE_KERNEL || frame->is_inlined)
            continue;
        bool is_leaf = !module;
        if (!is_leaf && strcmp(frame->module, module) != 0)
            break;
        module = frame->module;
        if (frame->is_unnamed)
            continue;
        wait->has_names = true;
        enum wait_kind kind = futex_function_find(frame->function)->glibc_object;
        if (kind == WAIT_UNKNOWN)
            return !is_leaf;
        wait->named = kind;
        if (kind != WAIT_NONE)
            break;
    }
    return true;
}

static bool is_on_frames_of(const struct code_region *code, const struct walk *walk,
                            uint64_t address)
{
    for (size_t i = 0; i < walk->depth; i++)
        if (walk->frames[i].address < code->start || walk->frames[i].address >= code->end)
            return walk->frames[0].sp <= address && address < walk->frames[i].sp;
    return false;
}

/* The code that made the call if it is glibc's, else NULL. */
static const struct code_region *find_glibc(struct futex_waits *futexes,
                                            const struct inspected_process *process,
                                            const struct inspected_thread *thread,
                                            struct glibc_wait *wait)
{
    uint64_t pc = thread->walk.depth ? thread->walk.frames[0].address : 0;
    const struct code_region *code = region_below(process, pc);
    if (!code || pc >= code->end)
        return NULL;
    struct module_info *info = module_info_of(futexes, code->module);
    if (info->glibc == GLIBC_UNCHECKED)
        info->glibc = glibc_form_of(code->module, futexes->search);
    enum glibc_form form = info->glibc;
    if (form == GLIBC_ABSENT || !read_names(thread->entry, wait))
        return NULL;
    wait->has_names |= form == GLIBC_SHARED;
    wait->is_on_own_frame =
        is_on_frames_of(code, &thread->walk, wait->call->arguments[FUTEX_ADDRESS_ARGUMENT]);
    return code;
}

/* The lock's memory may have changed since the stacks were read, so what was found then counts,
 * unless the names speak against it. */
static bool agrees(const struct glibc_wait *wait, const struct found_lock *found,
                   const struct glibc_object *now)
{
    if (found->object.kind == WAIT_NONE || found->object.kind == WAIT_FUTEX)
        return false;
    /* In a stripped static program, only a live owner confirms that this is a lock. */
    if (found->holder.is_gone && !wait->has_names)
        return false;
    return found->object.kind == now->kind || found->object.kind == wait->named ||
           (wait->named == WAIT_NONE && now->kind == WAIT_FUTEX);
}

static bool is_lock(enum wait_kind kind)
{
    return kind == WAIT_MUTEX || kind == WAIT_RWLOCK || kind == WAIT_STDIO_LOCK ||
           kind == WAIT_JOIN;
}

static const char *variable_at(struct futex_waits *futexes, const struct inspected_process *process,
                               const struct glibc_object *object)
{
    /* The two futexes of a condition variable, in glibc before 2.41 and since. */
    static const char *const condition_offsets[] = {"+0x28", "+0x2c", "+0x20", "+0x24"};
    const struct code_region *code = region_below(process, object->address);
    if (!code)
        return NULL;
    SCOPED(pointer_free)
    char *name = variables_name_at(module_info_of(futexes, code->module)->variables,
                                   address_in_file(object->address, code->bias));
    if (!name)
        return NULL;
    char *offset = object->kind == WAIT_CONDITION ? strrchr(name, '+') : NULL;
    for (size_t i = 0; offset && i < COUNT_OF(condition_offsets); i++)
        if (strcmp(offset, condition_offsets[i]) == 0)
            *offset = '\0';
    return dump_text(futexes->dump, "%s", name);
}

static struct wait_object stream_of(struct futex_waits *futexes, const struct code_region *glibc,
                                    struct remote remote, uint64_t lock)
{
    int descriptor = glibc_stream_descriptor(remote, glibc_stream_beside(lock), lock);
    if (descriptor >= 0)
        return (struct wait_object){OBJECT_STREAM, .number = (uint64_t)descriptor};
    struct module_info *info = module_info_of(futexes, glibc->module);
    for (size_t i = 0; !info->has_looked_up_streams && i < COUNT_OF(standard_streams); i++) {
        SCOPED(pointer_free) char *symbol = memory_format("_IO_2_1_%s_", standard_streams[i]);
        variables_find(info->variables, symbol, &info->streams[i]);
    }
    info->has_looked_up_streams = true;
    for (size_t i = 0; i < COUNT_OF(standard_streams); i++) {
        uint64_t stream = address_in_process(info->streams[i].start, glibc->bias);
        if (info->streams[i].size && glibc_stream_descriptor(remote, stream, lock) >= 0)
            return (struct wait_object){OBJECT_VARIABLE, .name = standard_streams[i]};
    }
    return (struct wait_object){0};
}

struct dump_wait futex_waits_describe(struct futex_waits *futexes,
                                      const struct inspected_process *process,
                                      const struct inspected_thread *thread,
                                      const struct system_call *call)
{
    struct glibc_wait in_glibc = {.remote = thread->remote, .call = call};
    const struct code_region *glibc = find_glibc(futexes, process, thread, &in_glibc);
    struct glibc_object object = {.kind = WAIT_FUTEX,
                                  .address = call->arguments[FUTEX_ADDRESS_ARGUMENT]};
    if (glibc)
        object = glibc_object_read(&in_glibc);
    bool is_found = glibc && agrees(&in_glibc, &thread->lock, &object);
    if (is_found)
        object = thread->lock.object;

    struct dump_wait wait = {.kind = object.kind,
                             .operation = OPERATION_FUTEX,
                             .count = is_found ? object.readers : 0,
                             .is_timed = call->arguments[FUTEX_TIMEOUT_ARGUMENT] != 0,
                             .is_refused = object.is_refused,
                             .is_lock = is_lock(object.kind),
                             .is_private = call->arguments[1] & FUTEX_PRIVATE_FLAG ||
                                           object.kind == WAIT_JOIN};
    wait.changes_hands = wait.is_lock && wait.kind != WAIT_JOIN && thread->lock.changes_hands;
    if (is_found && thread->lock.holder.pid) {
        arrput(wait.holders, thread->lock.holder);
        wait.needs_all_holders = true;
    }
    if (glibc && object.kind == WAIT_STDIO_LOCK)
        wait.on = stream_of(futexes, glibc, thread->remote, object.address);
    if (!wait.on.type && object.address) {
        const char *name = variable_at(futexes, process, &object);
        wait.on = name ? (struct wait_object){OBJECT_VARIABLE, .name = name}
                       : (struct wait_object){OBJECT_ADDRESS, .number = object.address};
    }
    return wait;
}
