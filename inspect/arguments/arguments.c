/* A parse worker unwinds each snapshot again, keeping every frame's registers, and reads the
 * DWARF. So a crash on a corrupt file loses only the arguments. */
#include "inspect/arguments/arguments.h"
#include "base/array.h"
#include "inspect/arguments/locate.h"
#include "symbolize/module_worker.h"

/* One thread's frames may cause a crash, so a new worker goes on with the next thread. */
enum { MOST_WORKERS = 3 };

enum { LARGEST_ANSWER = 64 << 20 };

struct debug_file {
    struct module *module;
    int fd;
};

/* A question is the position of a thread. Its answer has, for each argument, the position of the
 * frame in the thread's entry, the name, and the value or NULL. */
struct job {
    const struct inspected_process *process;
    const struct debug_search *search;
    struct file_place place;
    struct remote remote;
    bool has_memory;          /* as far as is known, a read of it would return */
    struct module **left_out; /* array: those whose mounts hang */

    /* In the worker. */
    struct sites *sites;
    struct debug_file *debug_files; /* array: they may hold unwind tables */
    struct unwinder *unwinder;
    struct frame_state *states;
};

static void write_arguments(FILE *out, size_t position, const struct live_frame *frame,
                            const struct site_function *function)
{
    array_each(parameter, function->parameters) {
        union value value = {0};
        bool is_current =
            parameter->type.kind == VALUE_OTHER || locate_value(frame, function, parameter, &value);
        bool is_from_entry = !is_current && locate_entry_value(frame, parameter, &value);
        SCOPED(pointer_free)
        char *text = is_current || is_from_entry
                         ? value_type_format(&parameter->type, value, frame->memory)
                         : NULL;
        SCOPED(pointer_free)
        char *name = memory_format("%s%s", parameter->name, is_from_entry ? "@entry" : "");
        message_put_number(out, position);
        message_put_text(out, name);
        message_put_text(out, text && *text ? text : NULL);
    }
}

static void write_thread(FILE *out, const struct dump_thread *entry, const struct live_frame *frame)
{
    size_t inlined = 0;
    for (size_t position = 0; frame && position < arrlenu(entry->frames); position++) {
        if (entry->frames[position].kind == CODE_KERNEL)
            continue;
        if (entry->frames[position].is_inlined) {
            inlined++;
            continue;
        }
        /* An inlined call with no name has no frame, and then the others cannot be matched. */
        size_t count = arrlenu(frame->site->functions);
        size_t matched = count == inlined + 1 ? count : count > 0;
        for (size_t i = 0; i < matched; i++)
            write_arguments(out, position - i, frame, &frame->site->functions[count - 1 - i]);
        inlined = 0;
        frame = frame->caller;
    }
}

/* An array. It stops where the two walks differ, as they may if the maps have changed. */
static struct live_frame *list_frames(struct sites *sites, struct code_map code,
                                      const struct walk *first, const struct walk *again,
                                      const struct frame_state *states,
                                      const struct value_memory *memory)
{
    struct live_frame *frames = NULL;
    for (size_t i = 0; i < first->depth && i < again->depth; i++) {
        const struct walk_frame *walked = &again->frames[i];
        if (walked->address != first->frames[i].address || walked->sp != first->frames[i].sp)
            break;
        const struct code_region *region = &code.regions[walked->region];
        const struct site *site =
            sites_find(sites, region->module, address_in_file(walked->address, region->bias));
        arrput(frames,
               ((struct live_frame){site, region, walked->address, states[i], NULL, memory}));
    }
    for (size_t i = 1; i < arrlenu(frames); i++)
        frames[i - 1].caller = &frames[i];
    return frames;
}

static void note_debug_file(struct job *job, struct debug_file file)
{
    array_each(known, job->debug_files)
        if (known->module == file.module)
            return;
    arrput(job->debug_files, file);
}

static void open_files(void *context)
{
    struct job *job = context;
    struct code_map code = address_space_code(job->process->space);
    array_each(module, job->left_out)
        module_forget_file(*module);
    for (size_t i = 0; i < code.count; i++) {
        struct file_place place = module_place(code.regions[i].module);
        if (parse_child_visit(&place))
            module_open(code.regions[i].module);
        else
            module_forget_file(code.regions[i].module);
    }
    job->sites = sites_create(job->search);
    parse_child_visit(&job->place);
    array_each(thread, job->process->threads) {
        for (size_t i = 0; i < thread->walk.depth; i++) {
            const struct code_region *region = code_map_find(code, thread->walk.frames[i].address);
            int fd = region && module_is_readable(region->module)
                         ? sites_open(job->sites, region->module)
                         : -1;
            if (fd >= 0)
                note_debug_file(job, (struct debug_file){region->module, fd});
        }
    }
    parse_child_visit(&job->place);
    struct file_place memory =
        file_place_named("the memory of process %d", job->process->entry->pid);
    if (!job->has_memory || !parse_child_visit(&memory))
        job->remote.mem_fd = -1;
    else if (job->remote.mem_fd < 0)
        job->remote = remote_open_direct(job->remote.tid);
    job->remote.is_direct = true;
}

static void prepare(void *context)
{
    struct job *job = context;
    job->unwinder = unwinder_create_in_worker();
    array_each(file, job->debug_files)
        unwinder_add_debug_file(job->unwinder, file->module, file->fd);
    job->states = memory_allocate(UNWIND_MAX_DEPTH, sizeof *job->states);
    unwinder_keep_states(job->unwinder, job->states);
}

static bool answer(void *context, const void *question, size_t size, FILE *out)
{
    (void)size;
    const struct job *job = context;
    const struct inspected_thread *thread = &job->process->threads[*(const size_t *)question];
    struct code_map code = address_space_code(job->process->space);
    struct value_memory memory = {&thread->snapshot, job->remote};
    struct walk again = unwinder_walk(job->unwinder, code, &thread->snapshot);
    SCOPED(array_free)
    struct live_frame *frames =
        list_frames(job->sites, code, &thread->walk, &again, job->states, &memory);
    write_thread(out, thread->entry, frames);
    return true;
}

/* With no `dump`, only checks the message. */
static bool read_answer(struct dump *dump, struct dump_frame *frames, struct message message)
{
    while (frames && message_has_more(&message)) {
        size_t position = message_number(&message, arrlenu(frames) - 1);
        const char *name = message_text(&message), *value = message_optional_text(&message);
        if (!dump)
            continue;
        struct dump_argument argument = {dump_text(dump, "%s", name),
                                         value ? dump_text(dump, "%s", value) : NULL};
        arrput(frames[position].arguments, argument);
    }
    return message_is_done(&message);
}

/* An array of the descriptors that the worker needs. */
static int *choose_files(struct job *job)
{
    int *kept = NULL;
    array_each(thread, job->process->threads)
        if (thread->walk.depth && !job->remote.tid)
            job->remote = thread->remote;
    job->has_memory = job->remote.tid && remote_is_readable(job->remote);
    arrput(kept, job->has_memory ? job->remote.mem_fd : -1);
    struct code_map code = address_space_code(job->process->space);
    for (size_t i = 0; i < code.count; i++) {
        struct module *module = code.regions[i].module;
        if (module_worker_is_futile(module, module_check(module))) {
            arrput(job->left_out, module);
        } else {
            arrput(kept, module_descriptor(module));
            arrput(kept, root_descriptor(module_root(module)));
        }
    }
    return kept;
}

void arguments_read(struct dump *dump, const struct inspected_process *process,
                    const struct debug_search *search)
{
    struct job job = {process, search,
                      .place = file_place_named("a file of process %d", process->entry->pid)};
    SCOPED(array_free) int *kept = choose_files(&job);
    struct parse_job work = {open_files, prepare,        answer,
                             &job,       kept,           arrlenu(kept),
                             job.place,  LARGEST_ANSWER, search ? search->warner : NULL};
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    for (size_t i = 0, crashes = 0; i < arrlenu(process->threads) && crashes < MOST_WORKERS; i++) {
        struct dump_frame *frames = process->threads[i].entry->frames;
        if (!process->threads[i].walk.depth)
            continue;
        enum parse_result result = parse_worker_ask(&worker, &work, &i, sizeof i);
        if (result == PARSE_ANSWERED && read_answer(NULL, frames, worker.answer)) {
            read_answer(dump, frames, worker.answer);
            continue;
        }
        parse_worker_stop(&worker);
        if (result != PARSE_UNAVAILABLE && crashes++ == 0)
            warner_say(work.warner,
                       "debug information of process %d seems to be corrupt, and some arguments "
                       "are missing; check its files with 'readelf -aw'",
                       process->entry->pid);
        if (result == PARSE_UNAVAILABLE || result == PARSE_TIMED_OUT)
            break;
    }
    arrfree(job.left_out);
}
