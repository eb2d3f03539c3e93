#include "daemon/incidents/dump_worker.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/array.h"
#include "base/proxy.h"
#include "daemon/incidents/incident_classifier.h"
#include "inspect/dump_collect.h"
#include "report/dump_report.h"
#include "report/incident_summary.h"

#define LONGEST_DUMP (60 * SECOND)

/* The child writes all at once, when it is done, and that may be more than its socket holds. */
#define READING_TIME (100 * MILLISECOND)

struct job {
    const struct dump_request *request;
    const struct monitored_process *processes;
    const struct dump_worker_options *options;
};

/* The child writes this, then the process's arrays, then the incident's strings if it has one. */
struct reply_header {
    struct monitored_process process; /* zeroed if there is no dump */
    size_t locks, watched, reported;
    struct error error;
    bool has_incident;
    enum entry_kind kind;
};

#define WRITE_ARRAY(out, array) \
    ((array) ? (void)fwrite(array, sizeof *(array), arrlenu(array), out) : (void)0)

static void write_reply(FILE *out, const struct dump *dump, const struct classification *result)
{
    const struct dump_cause *cause = result->cause;
    struct reply_header header = {result->process,
                                  arrlenu(result->process.locks),
                                  arrlenu(result->process.watched),
                                  arrlenu(result->process.reported),
                                  .has_incident = result->has_incident,
                                  .kind = ENTRY_STALL};
    if (cause)
        header.kind = cause->kind == CAUSE_DEADLOCK ? ENTRY_DEADLOCK : ENTRY_ABANDONED;
    fwrite(&header, sizeof header, 1, out);
    WRITE_ARRAY(out, result->process.locks);
    WRITE_ARRAY(out, result->process.watched);
    WRITE_ARRAY(out, result->process.reported);
    if (!result->has_incident)
        return;
    incident_summary_line(out, dump, cause);
    fputc('\0', out);
    incident_summary_heading(out, dump);
    dump_report_text(out, dump, (struct dump_style){0});
    fputc('\0', out);
    dump_report_json(out, dump);
    fputc('\0', out);
}

static struct dump *take_dump(const struct job *job, enum concurrent_sampler sampler,
                              struct error *error)
{
    SCOPED(array_free) pid_t *targets = NULL;
    arrput(targets, job->request->process->pid);
    struct dump_collect_options options = {
        .capture = {.stop = job->options->stop == STOP_NEVER ? STOP_NEVER : STOP_RUNNING,
                    .kernel = job->options->kernel,
                    .spares_init = job->options->spares_init},
        .concurrent_sampler = sampler,
        .search = job->options->search,
    };
    struct dump *dump = dump_collect(targets, &options, error);
    proxy_end_idle(); /* their CPU time counts against the budget for dumps */
    return dump;
}

static bool lacks_stack(const struct dump *dump)
{
    array_each(thread, dump->processes->threads)
        if (thread->state == DUMP_RUNNING
                ? walk_end_is_cut(thread->walk_end)
                : HAS_LINK_REGISTER && thread->walk_end == WALK_UNKNOWN_REGISTER)
            return true;
    return false;
}

/* Stopping a thread may cost the sampler a sample, so it is done only for an incident that would
 * otherwise lack a stack. False if the incident is over by then. */
static bool reply_with_stops(const struct job *job, FILE *out)
{
    OWNED(dump) *dump = take_dump(job, CONCURRENT_SAMPLER_RETRY, &(struct error){0});
    if (!dump)
        return false;
    struct classification result = incident_classifier_run(job->request, job->processes, dump);
    if (result.has_incident)
        write_reply(out, dump, &result);
    dump_trigger_clear(&result.process);
    return result.has_incident;
}

static void run_child(void *context, FILE *out)
{
    const struct job *job = context;
    worker_close_descriptors(out, NULL, 0);
    prctl(PR_SET_NAME, "stacktap-dump");
    struct reply_header failure = {0};
    OWNED(dump) *dump = take_dump(job, CONCURRENT_SAMPLER_NO_STOPS, &failure.error);
    if (!dump) {
        fwrite(&failure, sizeof failure, 1, out);
        return;
    }
    struct classification result = incident_classifier_run(job->request, job->processes, dump);
    bool wants_stops = result.has_incident && job->options->stop != STOP_NEVER && lacks_stack(dump);
    if (!wants_stops || !reply_with_stops(job, out))
        write_reply(out, dump, &result);
    dump_trigger_clear(&result.process);
}

bool dump_worker_start(struct dump_worker *worker, const struct dump_request *request,
                       const struct monitored_process *processes,
                       const struct dump_worker_options *options, struct error *error)
{
    if (!worker_start(&worker->child, run_child, &(struct job){request, processes, options}))
        return error_set(error, "%s", strerror(errno));
    worker->deadline = clock_now() + LONGEST_DUMP;
    worker->pid = request->process->pid;
    return true;
}

bool dump_worker_has_ended(struct dump_worker *worker)
{
    struct worker *child = &worker->child;
    bool is_replying = poll(&(struct pollfd){child->fd, POLLIN, 0}, 1, 0) > 0;
    bool has_replied = is_replying && worker_read(child, READING_TIME);
    if (!has_replied && clock_now() < worker->deadline)
        return false;
    /* worker_stop() learns no CPU time from one that is slow to die. */
    int64_t used = worker_cpu_time(child);
    worker_stop(child);
    child->cpu_time = MAX(child->cpu_time, used);
    return true;
}

static void *read_bytes(const char **rest, void *bytes, size_t size)
{
    *rest += size;
    return memcpy(bytes, *rest - size, size);
}

/* Replaces `array`, which is a pointer into the child. */
#define READ_ARRAY(rest, array, count) \
    ((array) = NULL,                   \
     (count) ? read_bytes(rest, arraddnptr(array, count), (count) * sizeof *(array)) : NULL)

bool dump_worker_read(const struct dump_worker *worker, struct monitored_process *process,
                      struct incident *incident, struct error *error)
{
    if (!worker->child.finished)
        return error_set(error, "%s; try 'stacktap dump'",
                         clock_now() < worker->deadline ? "its worker died" : "it took too long");
    const char *rest = worker->child.output;
    struct reply_header header;
    read_bytes(&rest, &header, sizeof header);
    if (!header.process.pid)
        return error_set(error, "%s", header.error.message);
    *process = header.process;
    READ_ARRAY(&rest, process->locks, header.locks);
    READ_ARRAY(&rest, process->watched, header.watched);
    READ_ARRAY(&rest, process->reported, header.reported);
    if (header.has_incident) {
        const char *text = rest + strlen(rest) + 1, *json = text + strlen(text) + 1;
        *incident = (struct incident){header.kind, worker->pid, memory_copy_text(rest),
                                      memory_copy_text(text), memory_copy_text(json)};
    }
    return true;
}

void dump_worker_clear(struct dump_worker *worker)
{
    worker_clear(&worker->child);
    worker->pid = 0;
}
