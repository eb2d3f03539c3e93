#include "report/slow/evidence.h"

#include "base/array.h"

struct weighted_stack *evidence_stacks(const struct evidence *evidence, enum thread_state state,
                                       enum wait_kind wait)
{
    struct weighted_stack *parts = NULL;
    array_each(sample, evidence->profile->samples)
        if (sample->labels.state == state && sample->labels.wait == wait)
            arrput(parts, ((struct weighted_stack){sample->stack, sample->weight}));
    return parts;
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
    if (!evidence->pid)
        return memory_format("stacktap record PID -d 10s %s", options);
    return memory_format("stacktap record %d -d 10s %s", evidence->pid, options);
}
