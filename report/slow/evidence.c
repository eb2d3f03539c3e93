#include "report/slow/evidence.h"

#include "base/array.h"
#include "base/text.h"

struct weighted_stack *evidence_stacks(const struct evidence *evidence, enum thread_state state,
                                       enum wait_kind wait)
{
    struct weighted_stack *parts = NULL;
    array_each(sample, evidence->profile->samples)
        if (sample->labels.state == state && sample->labels.wait == wait)
            arrput(parts, ((struct weighted_stack){sample->stack, sample->weight}));
    return parts;
}

int32_t evidence_pid(const struct evidence *evidence, enum thread_state state, enum wait_kind wait)
{
    /* A weighted vote, which a process with most of the samples is sure to win. */
    int32_t leader = 0;
    double lead = 0;
    array_each(sample, evidence->profile->samples) {
        if (sample->labels.state != state || sample->labels.wait != wait)
            continue;
        lead += sample->labels.pid == leader ? sample->weight : -sample->weight;
        if (lead < 0) {
            leader = sample->labels.pid;
            lead = -lead;
        }
    }
    return leader;
}

void evidence_append_process(const struct evidence *evidence, char **text, enum wait_kind wait,
                             string_id lock)
{
    const struct profile *profile = evidence->profile;
    if (!evidence->has_many_programs)
        return;
    SCOPED(pointer_free)
    double *times = memory_allocate(interner_count(&profile->strings), sizeof *times);
    string_id leader = 0;
    double total = 0;
    array_each(sample, profile->samples) {
        const struct labels *labels = &sample->labels;
        if (lock ? profile->blames[labels->blame].lock != lock : labels->wait != wait)
            continue;
        total += sample->weight;
        times[labels->process] += sample->weight;
        leader = times[labels->process] > times[leader] ? labels->process : leader;
    }
    if (!leader || times[leader] <= total / 2)
        return;
    SCOPED(pointer_free) char *name = text_clean(profile_string(profile, leader));
    memory_append(text, " That is %sin %s.", times[leader] < 0.9 * total ? "mostly " : "", name);
}

char *evidence_report_command(const struct evidence *evidence, const char *options)
{
    if (evidence->input)
        return memory_format("stacktap report %s %s", evidence->input, options);
    SCOPED(pointer_free) char *record = evidence_record_command(evidence, "-o slow.pb.gz");
    return memory_format("%s; stacktap report slow.pb.gz %s", record, options);
}

char *evidence_record_command(const struct evidence *evidence, const char *options)
{
    const struct profile_sample *samples = evidence->profile->samples;
    int32_t pid = samples ? samples->labels.pid : 0;
    array_each(sample, samples)
        if (sample->labels.pid != pid)
            return memory_format("stacktap record, on the same processes, with %s", options);
    if (!pid)
        return memory_format("stacktap record PID -d 10s %s", options);
    return memory_format("stacktap record %d -d 10s %s", pid, options);
}
