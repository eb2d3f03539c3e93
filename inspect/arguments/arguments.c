/* A child process unwinds each snapshot again, keeping every frame's registers, and reads the
 * DWARF. So a crash on a corrupt file loses only the arguments. */
#include "inspect/arguments/arguments.h"
#include "base/array.h"
#include "base/worker.h"
#include "inspect/arguments/locate.h"

/* One thread's frames may cause a crash, so a new worker goes on with the next thread. */
enum { MOST_WORKERS = 3 };

/* The child writes three texts for each argument, each with its NUL: the position of the frame in
 * the thread's entry, the name, and the value or nothing. An empty text ends a thread. */
struct job {
    const struct inspected_process *process;
    const struct debug_search *search;
    size_t next; /* thread */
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
        fprintf(out, "%zu%c%s%s%c%s%c", position, 0, parameter->name, is_from_entry ? "@entry" : "",
                0, text ? text : "", 0);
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

static void write_results(void *context, FILE *out)
{
    const struct job *job = context;
    struct code_map code = address_space_code(job->process->space);
    OWNED(sites) *sites = sites_create(job->search);
    OWNED(unwinder) *unwinder = unwinder_create();
    SCOPED(pointer_free)
    struct frame_state *states = memory_allocate(UNWIND_MAX_DEPTH, sizeof *states);
    unwinder_keep_states(unwinder, states);
    for (size_t i = job->next; i < arrlenu(job->process->threads); i++) {
        const struct inspected_thread *thread = &job->process->threads[i];
        struct value_memory memory = {&thread->snapshot, thread->remote};
        struct walk again = unwinder_walk(unwinder, code, &thread->snapshot);
        SCOPED(array_free)
        struct live_frame *frames =
            list_frames(sites, code, &thread->walk, &again, states, &memory);
        write_thread(out, thread->entry, frames);
        fputc(0, out);
        worker_checkpoint(out);
    }
}

/* NULL at the end, or if the text was cut short. */
static const char *take_text(const char **at, const char *end)
{
    const char *text = *at, *last = text < end ? memchr(text, 0, (size_t)(end - text)) : NULL;
    *at = last ? last + 1 : end;
    return last ? text : NULL;
}

static void read_results(struct dump *dump, struct job *job, const char *results)
{
    const char *at = results, *end = at ? at + arrlenu(results) : NULL, *label;
    while (job->next < arrlenu(job->process->threads) && (label = take_text(&at, end))) {
        if (!*label) {
            job->next++;
            continue;
        }
        struct dump_frame *frames = job->process->threads[job->next].entry->frames;
        size_t position = strtoul(label, NULL, 10);
        const char *name = take_text(&at, end), *value = take_text(&at, end);
        if (!name || !value || position >= arrlenu(frames))
            return;
        struct dump_argument argument = {dump_text(dump, "%s", name),
                                         *value ? dump_text(dump, "%s", value) : NULL};
        arrput(frames[position].arguments, argument);
    }
}

void arguments_read(struct dump *dump, const struct inspected_process *process,
                    const struct debug_search *search)
{
    struct job job = {process, search, 0};
    for (int worker = 1; worker <= MOST_WORKERS && job.next < arrlenu(process->threads); worker++) {
        SCOPED(worker_clear) struct worker results = worker_run(write_results, &job);
        read_results(dump, &job, results.output);
        if (job.next == arrlenu(process->threads))
            return;
        if (worker == 1)
            warner_say(search ? search->warner : NULL,
                       "debug information of process %d seems to be corrupt, and some arguments "
                       "are missing; check its files with 'readelf -aw'",
                       process->entry->pid);
        if (results.timed_out)
            return;
        job.next++;
    }
}
