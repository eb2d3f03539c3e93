#include "inspect/waits/futex_waits.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/sorted.h"
#include "base/text.h"
#include "inspect/waits/futex_callers.h"
#include "inspect/waits/shared_memory.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/module_worker.h"
#include "symbolize/variables.h"
#include "target/glibc_objects.h"

enum { ADDRESS, OPERATION, VALUE, TIMEOUT }; /* futex()'s arguments */
enum { MOST_WORKERS = 8 };

static const char *const standard_streams[] = {"stdin", "stdout", "stderr"};

struct module_info {
    const struct module *module; /* retained by `variables` */
    struct variables *variables;
    enum c_library library; /* 0 until it is checked */
    bool has_looked_up_streams;
    struct variable streams[COUNT_OF(standard_streams)];
};

struct futex_waits {
    struct dump *dump;
    const struct debug_search *search;
    struct module_info *modules; /* array */
    struct shared_memory shared;
};

struct futex_waits *futex_waits_create(struct dump *dump, const struct debug_search *search)
{
    struct futex_waits *futexes = NEW(struct futex_waits);
    *futexes = (struct futex_waits){.dump = dump, .search = search};
    return futexes;
}

void futex_waits_destroy(struct futex_waits *futexes)
{
    array_each(info, futexes->modules)
        variables_destroy(info->variables);
    arrfree(futexes->modules);
    shared_memory_clear(&futexes->shared);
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

static bool has_variable(struct variables *variables, const char *name)
{
    struct variable unused;
    return variables_find(variables, name, &unused) > 0;
}

static enum c_library c_library_of(struct module *module, struct variables *variables,
                                   const struct debug_search *search)
{
    static const char *const libraries[] = {"libc.so.6", "libc-2.", "libpthread.so.0",
                                            "libpthread-2."};
    const char *name = text_base_name(module_path(module));
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (text_starts_with(name, libraries[i]))
            return GLIBC_SHARED;
    /* Others are called libc.so too, but are not their own dynamic loader. */
    if (text_starts_with(name, "ld-musl-") ||
        (text_starts_with(name, "libc.so") && has_variable(variables, "_dl_debug_addr")))
        return MUSL_SHARED;
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    struct parse_job job = {open_module, NULL, answer_is_linked_in, module,
                            .largest_answer = sizeof(uint64_t)};
    bool is_linked_in =
        module_is_readable(module) &&
        module_worker_ask(&worker, job, module, search, NULL, 0) == PARSE_ANSWERED &&
        message_number(&worker.answer, true);
    if (is_linked_in)
        return GLIBC_LINKED_IN;
    return has_variable(variables, "__libc") ? MUSL_LINKED_IN : NO_C_LIBRARY;
}

/* Borrowed until the next call. */
static struct module_info *module_info_of(struct futex_waits *futexes, struct module *module)
{
    array_each(info, futexes->modules)
        if (info->module == module)
            return info;
    struct module_info info = {module, .variables = variables_create(module, futexes->search)};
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

static bool is_on_frames_of(const struct code_region *code, const struct walk *walk,
                            uint64_t address)
{
    for (size_t i = 0; i < walk->depth; i++)
        if (walk->frames[i].address < code->start || walk->frames[i].address >= code->end)
            return walk->frames[0].sp <= address && address < walk->frames[i].sp;
    return false;
}

/* NULL if it is unknown. */
static const struct code_region *calling_code(const struct inspected_process *process,
                                              const struct walk *walk)
{
    return walk->depth ? code_map_find(address_space_code(process->space), walk->frames[0].address)
                       : NULL;
}

static struct futex_site site_of(struct futex_waits *futexes, const struct code_region *code,
                                 const struct inspected_thread *thread,
                                 const struct system_call *call)
{
    if (!code)
        return (struct futex_site){thread->entry->frames, call, .library = NO_C_LIBRARY};
    struct module_info *info = module_info_of(futexes, code->module);
    if (!info->library)
        info->library = c_library_of(code->module, info->variables, futexes->search);
    return (struct futex_site){thread->entry->frames, call, info->library,
                               is_on_frames_of(code, &thread->walk, call->arguments[ADDRESS])};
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
           (wait->named == WAIT_NONE && now->kind == WAIT_FUTEX && !found->object.is_guess &&
            found->holder.tid && !found->holder.is_gone);
}

static enum futex_role role_of(const struct glibc_object *object)
{
    if (object->is_refused)
        return FUTEX_IS_REFUSED;
    return object->kind == WAIT_CONDITION || object->kind == WAIT_SEMAPHORE ? FUTEX_NO_LOCK
                                                                            : FUTEX_IS_LOCK;
}

/* Adds what glibc's objects show to what the names said, which stands where the layout is unknown
 * or the memory has gone. Gives whether the thread's `lock` is the one that it waits for. */
static bool read_glibc_object(const struct futex_site *site, const struct inspected_thread *thread,
                              struct futex_use *use)
{
    struct glibc_wait wait = {thread->remote, site->call, use->glibc_object, use->has_names,
                              site->is_on_own_frame};
    uint32_t word;
    if (!remote_read_all(wait.remote, site->call->arguments[ADDRESS], &word, sizeof word))
        wait.remote.tid = wait.remote.pid; /* the thread may have exited since */
    struct glibc_object object = glibc_object_read(&wait);
    bool is_found = agrees(&wait, &thread->lock, &object);
    if (is_found)
        object = thread->lock.object;
    if (object.kind != WAIT_FUTEX) {
        use->kind = object.kind;
        use->role = role_of(&object);
        use->address = object.address;
    }
    return is_found;
}

static const char *variable_at(struct futex_waits *futexes, const struct inspected_process *process,
                               const struct futex_use *object)
{
    /* The futexes of a condition variable, in glibc before 2.25, before 2.41, and since. */
    static const char *const condition_offsets[] = {"+0x4", "+0x28", "+0x2c", "+0x20", "+0x24"};
    const struct code_region *code = region_below(process, object->address);
    if (!code)
        return NULL;
    SCOPED(pointer_free)
    char *name = variables_name_at(module_info_of(futexes, code->module)->variables,
                                   address_in_file(object->address, code->bias));
    if (!name)
        return NULL;
    char *offset = object->glibc_object == WAIT_CONDITION && object->kind == WAIT_CONDITION
                       ? strrchr(name, '+')
                       : NULL;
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

/* A futex call without the private flag is private all the same if its memory is. */
static bool is_private(struct futex_waits *futexes, struct remote remote,
                       const struct system_call *call, enum wait_kind kind)
{
    return call->arguments[OPERATION] & FUTEX_PRIVATE_FLAG || kind == WAIT_JOIN ||
           !shared_memory_may_contain(&futexes->shared, remote, call->arguments[ADDRESS]);
}

/* A stop takes a thread off the futex's queue, so it may have missed its wake-up. It will wait
 * again only if the word is what it was. */
static bool may_have_been_woken(const struct inspected_thread *thread,
                                const struct system_call *call)
{
    uint32_t word;
    return dump_state_is_stopped(thread->entry->state) &&
           !(remote_read_all(thread->remote, call->arguments[ADDRESS], &word, sizeof word) &&
             word == (uint32_t)call->arguments[VALUE]);
}

static struct wait_object object_of(struct futex_waits *futexes,
                                    const struct inspected_process *process,
                                    const struct futex_use *use)
{
    if (!use->address)
        return (struct wait_object){0};
    const char *name = variable_at(futexes, process, use);
    return name ? (struct wait_object){OBJECT_VARIABLE, .name = name}
                : (struct wait_object){OBJECT_ADDRESS, .number = use->address};
}

struct dump_wait futex_waits_describe(struct futex_waits *futexes,
                                      const struct inspected_process *process,
                                      const struct inspected_thread *thread,
                                      const struct system_call *call)
{
    /* futex_waitv() has a list of futexes, and its timeout in the same place. */
    struct dump_wait wait = {.kind = WAIT_FUTEX,
                             .operation = OPERATION_FUTEX,
                             .is_timed = call->arguments[TIMEOUT] != 0};
    if (call->number != SYS_futex)
        return wait;

    const struct code_region *code = calling_code(process, &thread->walk);
    struct futex_site site = site_of(futexes, code, thread, call);
    struct futex_use use = futex_callers_find_use(&site);
    bool is_in_glibc = code && use.glibc_object != WAIT_UNKNOWN;
    bool is_found = is_in_glibc && read_glibc_object(&site, thread, &use);

    wait.kind = use.kind;
    wait.operation = use.role == FUTEX_IS_ONCE ? OPERATION_ONCE : OPERATION_FUTEX;
    wait.count = is_found ? thread->lock.object.readers : 0;
    wait.is_refused = use.role == FUTEX_IS_REFUSED;
    wait.is_lock = use.role != FUTEX_NO_LOCK;
    wait.is_private = is_private(futexes, thread->remote, call, use.kind);
    wait.changes_hands =
        use.role == FUTEX_IS_LOCK && use.kind != WAIT_JOIN && thread->lock.changes_hands;
    if (is_found && thread->lock.holder.pid) {
        arrput(wait.holders, thread->lock.holder);
        wait.needs_all_holders = true;
    }
    wait.has_other_ways_out = !wait.holders && may_have_been_woken(thread, call);
    if (is_in_glibc && use.kind == WAIT_STDIO_LOCK)
        wait.on = stream_of(futexes, code, thread->remote, use.address);
    if (!wait.on.type)
        wait.on = object_of(futexes, process, &use);
    return wait;
}
