#include "daemon/incidents/dump_worker.h"

#include <string.h>
#include <sys/prctl.h>

#include "base/array.h"
#include "inspect/dump_collect.h"

struct brief {
    const struct inquiry *inquiry;
    const struct incident_monitor_options *options;
};

/* The worker writes this, then the three arrays, then the incident's three strings if it has one.
 */
struct heading {
    bool has_dump, has_incident, has_more;
    enum entry_kind kind;
    size_t rulings, witnesses, causes;
    struct error error;
};

static struct dump *take_dump(const struct brief *brief, enum concurrent_sampler concurrent_sampler,
                              struct error *error)
{
    SCOPED(array_free) pid_t *targets = NULL;
    arrput(targets, brief->inquiry->suspect->pid);
    struct dump_collect_options options = {
        .capture = {.stop = brief->options->stop == STOP_NEVER ? STOP_NEVER : STOP_RUNNING,
                    .kernel = brief->options->kernel},
        .concurrent_sampler = concurrent_sampler,
        .search = brief->options->search,
    };
    return dump_collect(targets, &options, error);
}

static bool lacks_running_stack(const struct dump *dump)
{
    array_each(thread, dump->processes->threads)
        if (thread->state == DUMP_RUNNING && walk_end_is_cut(thread->walk_end))
            return true;
    return false;
}

#define WRITE_ARRAY(out, array) \
    ((array) ? (void)fwrite(array, sizeof *(array), arrlenu(array), out) : (void)0)

static void write_findings(FILE *out, const struct brief *brief, const struct dump *dump,
                           const struct judgement *judgement)
{
    const struct conclusions *conclusions = &judgement->conclusions;
    struct heading heading = {
        .has_dump = true,
        .has_incident = judgement->summary,
        .has_more = conclusions->has_more,
        .kind = judgement->kind,
        .rulings = arrlenu(conclusions->rulings),
        .witnesses = arrlenu(conclusions->witnesses),
        .causes = arrlenu(conclusions->causes),
    };
    fwrite(&heading, sizeof heading, 1, out);
    WRITE_ARRAY(out, conclusions->rulings);
    WRITE_ARRAY(out, conclusions->witnesses);
    WRITE_ARRAY(out, conclusions->causes);
    if (!judgement->summary)
        return;
    fprintf(out, "%s in process %d: %s%c",
            judgement->kind == ENTRY_ABANDONED ? "abandoned lock"
                                               : entry_kind_name(judgement->kind),
            brief->inquiry->suspect->pid, judgement->summary, '\0');
    if (judgement->kind == ENTRY_STALL)
        fprintf(out, "STALL: %s\n\n", judgement->summary);
    brief->options->write_text(out, dump);
    fputc('\0', out);
    brief->options->write_json(out, dump);
    fputc('\0', out);
}

/* Stopping a thread may cost the sampler a sample, so it is done only for an incident that would
 * otherwise lack a stack. False if the incident is over by then. */
static bool write_fuller_findings(FILE *out, const struct brief *brief)
{
    struct error ignored;
    OWNED(dump) *dump = take_dump(brief, CONCURRENT_SAMPLER_RETRY, &ignored);
    if (!dump)
        return false;
    SCOPED(judgement_clear) struct judgement judgement = judgement_make(brief->inquiry, dump);
    if (judgement.summary)
        write_findings(out, brief, dump, &judgement);
    return judgement.summary;
}

static void work(void *context, FILE *out)
{
    const struct brief *brief = context;
    worker_close_descriptors(out);
    prctl(PR_SET_NAME, "stacktap-dump");
    struct heading failure = {0};
    OWNED(dump) *dump = take_dump(brief, CONCURRENT_SAMPLER_NO_STOPS, &failure.error);
    if (!dump) {
        fwrite(&failure, sizeof failure, 1, out);
        return;
    }
    SCOPED(judgement_clear) struct judgement judgement = judgement_make(brief->inquiry, dump);
    bool wants_stops =
        judgement.summary && brief->options->stop != STOP_NEVER && lacks_running_stack(dump);
    if (!wants_stops || !write_fuller_findings(out, brief))
        write_findings(out, brief, dump, &judgement);
}

bool inquest_start(struct worker *job, const struct inquiry *inquiry,
                   const struct incident_monitor_options *options)
{
    return worker_start(job, work, &(struct brief){inquiry, options});
}

static void take_bytes(const char **rest, void *bytes, size_t size)
{
    memcpy(bytes, *rest, size);
    *rest += size;
}

#define TAKE_ARRAY(rest, array, count) \
    ((count) ? take_bytes(rest, arraddnptr(array, count), (count) * sizeof *(array)) : (void)0)

static char *take_string(const char **rest)
{
    size_t size = strlen(*rest) + 1;
    char *copy = memory_resize(NULL, size);
    take_bytes(rest, copy, size);
    return copy;
}

bool inquest_read(const struct worker *job, struct findings *findings, struct error *error)
{
    if (!job->finished)
        return error_set(error, "its worker died; try 'stacktap dump'");
    const char *rest = job->output;
    struct heading heading;
    take_bytes(&rest, &heading, sizeof heading);
    if (!heading.has_dump)
        return error_set(error, "%s", heading.error.message);
    struct conclusions *conclusions = &findings->conclusions;
    conclusions->has_more = heading.has_more;
    conclusions->has_news = heading.has_incident;
    TAKE_ARRAY(&rest, conclusions->rulings, heading.rulings);
    TAKE_ARRAY(&rest, conclusions->witnesses, heading.witnesses);
    TAKE_ARRAY(&rest, conclusions->causes, heading.causes);
    if (heading.has_incident) {
        findings->kind = heading.kind;
        findings->summary = take_string(&rest);
        findings->text = take_string(&rest);
        findings->json = take_string(&rest);
    }
    return true;
}

void findings_clear(struct findings *findings)
{
    conclusions_clear(&findings->conclusions);
    free(findings->summary);
    free(findings->text);
    free(findings->json);
    *findings = (struct findings){0};
}
