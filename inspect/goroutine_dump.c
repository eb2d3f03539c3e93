#include "inspect/goroutine_dump.h"

#include "base/duration.h"
#include "base/text.h"
#include "inspect/goroutine_message.h"
#include "runtime/go/groups.h"
#include "symbolize/module_worker.h"

/* A busy program always has some goroutines at a lock or a full channel. Those that are still there
 * after this long are not just taking their turn. */
#define SECOND_LOOK (100 * MILLISECOND)

/* The first reads the goroutines, and is answered with the program's kind, its version, a problem
 * and whether any are held up. The second looks at those again, and gets a goroutine_message. */
enum question { QUESTION_READ, QUESTION_LIST };

struct job {
    const struct inspected_process *process;
    const struct code_region *region;
    struct remote remote;

    /* In the worker. */
    struct go_program program;
    struct go_goroutine_reader *reader;
    bool *is_held_up; /* array, by group; empty if there will be no second look */
};

/* Every Go process has a thread in the runtime. If its table is of an unknown kind and it has no
 * symbols, all that shows is a program that makes its own system calls. */
static const struct dump_frame *find_go_frame(const struct dump_process *process, bool *is_sure)
{
    const struct dump_frame *nameless = NULL;
    array_each(thread, process->threads) {
        bool is_leaf = true;
        array_each(frame, thread->frames) {
            if (frame->kind != CODE_PROGRAM && frame->kind != CODE_LIBRARY) {
                is_leaf &= frame->kind == CODE_KERNEL;
                continue;
            }
            if ((*is_sure = text_starts_with(frame->function, "runtime.")))
                return frame;
            if (is_leaf && frame->is_unnamed && frame->kind == CODE_PROGRAM)
                nameless = frame;
            is_leaf = false;
        }
    }
    return nameless;
}

static void open_files(void *context)
{
    struct job *job = context;
    struct file_place file = module_place(job->region->module);
    if (parse_child_visit(&file))
        module_open(job->region->module);
    else
        module_forget_file(job->region->module);
    struct file_place memory =
        file_place_named("the memory of process %d", job->process->entry->pid);
    if (!parse_child_visit(&memory))
        job->remote.mem_fd = -1;
    else if (job->remote.mem_fd < 0)
        job->remote = remote_open_direct(job->remote.tid);
    job->remote.is_direct = true;
}

static void describe_missing(const struct go_goroutine_reader *reader, struct error *problem)
{
    if (reader->skipped)
        error_format(problem, "up to %zu more were left out, at a limit on time or memory",
                     reader->skipped);
    else if (reader->damaged)
        error_format(problem,
                     "%zu of the runtime's records of them could not be read, or are damaged",
                     reader->damaged);
}

/* Else a second look would show nothing. */
static bool can_run(const struct job *job)
{
    array_each(thread, job->process->entry->threads)
        if (!dump_state_is_stopped(thread->state))
            return !job->remote.source;
    return false;
}

static bool find_held_up(struct job *job)
{
    bool has_any = false;
    for (uint32_t i = 0; i < interner_count(&job->reader->groups); i++) {
        const struct go_group *group = go_goroutine_reader_group(job->reader, i);
        arrput(job->is_held_up, goroutine_wait_holds_up(go_groups_wait(job->reader, group)));
        has_any |= arrlast(job->is_held_up);
    }
    return has_any;
}

static void answer_read(struct job *job, FILE *out)
{
    struct error problem = {""};
    enum go_program_kind kind = go_program_open(&job->program, job->region->module,
                                                job->region->bias, job->remote, &problem);
    SCOPED(array_free) struct walk *walks = NULL;
    array_each(thread, job->process->threads)
        arrput(walks, thread->walk);
    if (kind == GO_PROGRAM_KNOWN)
        job->reader = go_goroutine_reader_create(&job->program, walks, &problem);
    if (job->reader)
        describe_missing(job->reader, &problem);
    message_put_number(out,
                       kind == GO_PROGRAM_KNOWN && !job->reader ? GO_PROGRAM_UNREADABLE : kind);
    message_put_text(out, job->program.version);
    message_put_text(out, problem.message);
    message_put_number(out, job->reader && can_run(job) && find_held_up(job));
}

static bool answer(void *context, const void *question, size_t size, FILE *out)
{
    (void)size;
    struct job *job = context;
    if (*(const enum question *)question == QUESTION_READ) {
        answer_read(job, out);
        return true;
    }
    if (!job->reader)
        return false;
    if (job->is_held_up)
        go_goroutine_reader_look_again(job->reader, job->is_held_up);
    goroutine_message_write(out, job->reader);
    return true;
}

/* A malformed message if there is no answer. */
static struct message ask(struct parse_worker *worker, struct job *job,
                          const struct debug_search *search, enum question question)
{
    const struct module *module = job->region->module;
    int kept[] = {module_descriptor(module), job->remote.mem_fd};
    struct parse_job work = {.open = open_files,
                             .answer = answer,
                             .context = job,
                             .kept = kept,
                             .kept_count = COUNT_OF(kept),
                             .place = module_place(module),
                             .largest_answer = GOROUTINE_MESSAGE_LARGEST,
                             .warner = search ? search->warner : NULL};
    return parse_worker_ask(worker, &work, &question, sizeof question) == PARSE_ANSWERED
               ? worker->answer
               : (struct message){.is_malformed = true};
}

/* Sets `*is_go` if the worker tells. Leaves the problem as it is if the worker fails. */
static void read_by_worker(struct dump *dump, struct job *job, const struct debug_search *search,
                           const struct dump_frame *frame, struct goroutines *goroutines,
                           bool *is_go)
{
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    struct message first = ask(&worker, job, search, QUESTION_READ);
    enum go_program_kind kind = message_number(&first, GO_PROGRAM_KNOWN);
    const char *version = message_text(&first), *problem = message_text(&first);
    bool has_held_up = message_number(&first, true);
    if (!message_is_done(&first))
        return;
    *is_go = kind != GO_PROGRAM_NONE;
    goroutines->version = *version ? dump_text(dump, "%s", version) : NULL;
    const char *missing = *problem ? dump_text(dump, "%s", problem) : NULL;
    if (kind != GO_PROGRAM_KNOWN) {
        goroutines->problem = missing ?: goroutines->problem;
        return;
    }
    if (has_held_up) {
        struct timespec pause = duration_to_timespec(SECOND_LOOK);
        goroutines->second_look = nanosleep(&pause, NULL) == 0 ? SECOND_LOOK : 0;
    }
    struct dump_frame model = {.module = frame->module, .kind = frame->kind};
    if (goroutine_message_read(ask(&worker, job, search, QUESTION_LIST), dump, model, goroutines))
        goroutines->problem = missing;
}

void goroutine_dump_read(struct dump *dump, const struct inspected_process *process,
                         const struct debug_search *search)
{
    bool is_go = false;
    const struct dump_frame *frame = find_go_frame(process->entry, &is_go);
    const struct code_region *region =
        frame ? code_map_find(address_space_code(process->space), frame->address) : NULL;
    if (!region)
        return;
    struct job job = {.process = process, .region = region};
    array_each(thread, process->threads)
        if (thread->walk.depth && !job.remote.tid)
            job.remote = thread->remote;

    struct goroutines *goroutines = NEW(struct goroutines);
    goroutines->problem = "the program's file or memory could not be read";
    if (module_is_readable(region->module) && module_check(region->module) == MODULE_INTACT &&
        remote_is_readable(job.remote))
        read_by_worker(dump, &job, search, frame, goroutines, &is_go);
    if (is_go)
        process->entry->goroutines = TAKE(goroutines);
    goroutines_destroy(goroutines);
}
