#include "inspect/core_dump.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "base/duration.h"
#include "base/regular_file.h"
#include "inspect/core_locks.h"
#include "inspect/core_snapshot.h"
#include "inspect/wait_graph.h"
#include "inspect/waits/waits.h"

/* Only signals that dump core count. A debugger's core names whatever stopped the thread, such as a
 * breakpoint or SIGSTOP. */
static bool ends_process(const struct core_process *core)
{
    int number = core->notes.signal;
    if (dump_signal_is_fault(number) || number == SIGABRT || number == SIGSYS)
        return true;
    return !core->file->is_by_debugger &&
           (number == SIGQUIT || number == SIGTRAP || number == SIGXCPU || number == SIGXFSZ);
}

static struct dump_signal read_signal(const struct core_process *core)
{
    const struct core_notes *notes = &core->notes;
    const siginfo_t *details = &notes->details;
    if (!ends_process(core))
        return (struct dump_signal){0};
    struct dump_signal signal = {notes->signal, notes->signalled, .code = SI_KERNEL};
    if (details->si_signo == signal.number)
        signal.code = details->si_code;
    bool was_sent = signal.code == SI_USER || signal.code == SI_TKILL || signal.code == SI_QUEUE;
    signal.sender = was_sent ? details->si_pid : 0;
    /* A debugger may number the process otherwise, but only abort() and raise() use tgkill(). */
    signal.is_own = was_sent && (signal.sender == notes->pid ||
                                 (core->file->is_by_debugger && signal.code == SI_TKILL));
    signal.has_address =
        dump_signal_is_fault(signal.number) && signal.code > 0 && signal.code != SI_KERNEL;
    signal.address = signal.has_address ? (uintptr_t)details->si_addr : 0;
    signal.is_crash =
        signal.number != SIGQUIT && (signal.number != SIGABRT || signal.is_own || !was_sent);
    array_each(thread, notes->threads)
        signal.is_jump |= thread->tid == signal.tid && signal.number == SIGSEGV &&
                          signal.has_address &&
                          signal.address == thread->stopped.registers.values[REGISTER_PC];
    return signal;
}

static bool is_overflow(const struct dump_signal *signal, const struct inspected_thread *thread)
{
    const struct walk *walk = &thread->walk;
    if (signal->number != SIGSEGV || !signal->has_address || signal->is_jump || !walk->depth)
        return false;
    uint64_t sp = walk->frames[0].sp;
    uint64_t top = walk->depth > 1 ? walk->frames[1].sp : sp + WORD_SIZE;
    return sp > RED_ZONE_SIZE && signal->address >= sp - RED_ZONE_SIZE && signal->address < top;
}

/* Past the leaf, only a frame that a signal interrupted is not a caller. The outermost counts,
 * since a handler's abort() may run another handler. */
static size_t count_handler_frames(const struct inspected_thread *thread)
{
    size_t count = 0, depth = 0;
    array_each(frame, thread->entry->frames)
        if (!frame->is_inlined && ++depth < thread->walk.depth &&
            !thread->walk.frames[depth].is_caller)
            count = (size_t)(frame - thread->entry->frames) + 1;
    return count;
}

static void list_files(struct dump *dump, const struct core_process *core,
                       const struct inspected_process *process)
{
    array_each(loaded, core->modules) {
        const char *id = module_build_id(loaded->module);
        arrput(dump->core.files,
               ((struct dump_file){dump_text(dump, "%s", module_path(loaded->module)),
                                   *id ? dump_text(dump, "%s", id) : NULL, loaded->state,
                                   loaded->is_program, .is_needed = loaded->is_program}));
    }
    array_each(thread, process->threads)
        for (size_t i = 0; dump->core.files && i < thread->walk.depth; i++) {
            const struct core_module *loaded =
                core_process_module(core, thread->walk.frames[i].address);
            if (loaded)
                dump->core.files[loaded - core->modules].is_needed = true;
        }
}

static struct dump *inspect(struct core_process *core, const char *path,
                            const struct dump_collect_options *options)
{
    struct dump *dump = dump_create();
    dump->time = MIN(MAX(core->file->status.st_mtime, 0), INT64_MAX / SECOND) * SECOND;
    dump->core = (struct dump_core){dump_text(dump, "%s", path), core->size, core->file->whole_size,
                                    .is_partly_read = core->lacks_modules};
    dump->signal = read_signal(core);
    SCOPED(core_snapshot_clear)
    struct inspected_process process = core_snapshot_take(dump, core, options->search);
    array_each(thread, process.threads)
        if (thread->entry->tid == dump->signal.tid) {
            dump->signal.is_overflow = is_overflow(&dump->signal, thread);
            dump->signal.handler_frames = count_handler_frames(thread);
        }
    list_files(dump, core, &process);

    core_locks_find(&process, core);
    OWNED(waits) *waits = waits_create(dump, options->search);
    array_each(thread, process.threads)
        if (thread->entry->state != DUMP_RUNNING)
            thread->entry->wait = waits_describe(waits, &process, thread);
    wait_graph_analyze(dump);
    dump_collect_values(dump, &process, options);
    if (core->file->zstd) {
        dump->core.damage = zstd_reader_damage(core->file->zstd);
        dump->core.is_partly_read |= zstd_reader_gave_up(core->file->zstd);
    }
    return dump;
}

static int open_file(const char *path, struct error *error)
{
    int fd = regular_file_open(AT_FDCWD, path);
    if (fd < 0 && access(path, R_OK) != 0)
        error_format(error, "cannot open %s: %s", path, strerror(errno));
    else if (fd < 0)
        error_format(error, "%s is not a regular file", path);
    return fd;
}

static bool open_places(const struct core_request *request, struct file_search *search,
                        struct error *error)
{
    SCOPED(fd_close) int program = request->program ? open_file(request->program, error) : -1;
    if (request->program && program < 0)
        return error_wrap(error, "--exe");
    int root = request->sysroot ? open(request->sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (request->sysroot && root < 0)
        return error_set(error, "--sysroot: cannot open %s: %s", request->sysroot, strerror(errno));
    search->program = request->program;
    search->root = root >= 0 ? root_create(root, "/") : NULL;
    return true;
}

struct dump *core_dump_read(const struct core_request *request,
                            const struct dump_collect_options *options, struct error *error)
{
    struct file_search search = {.debug = options->search};
    SCOPED(fd_close) int fd = open_file(request->path, error);
    if (fd < 0 || !open_places(request, &search, error))
        return NULL;
    OWNED(core_process) *core = core_process_open(fd_take(&fd), &search, error);
    root_release(search.root);
    if (core)
        return inspect(core, request->path, options);
    error_prefix(error, "%s", request->path);
    return NULL;
}
