#include "sampler/admission.h"

#include "base/memory.h"
#include "base/scope.h"
#include "target/live/proc.h"

static void note(void *context, const char *message)
{
    struct repeated_warning *warning = context;
    warning->count++;
    if (!warning->example)
        warning->example = memory_copy_text(message);
}

bool admission_add(struct admission *admission, struct sampler *sampler, size_t group, pid_t pid,
                   struct error *error)
{
    return sampler_add_to_group(sampler, group, pid, &(struct warner){note, &admission->limited},
                                error);
}

void admission_leave_out(struct admission *admission, pid_t pid, const struct error *why)
{
    struct proc_stat stat;
    if (!admission->is_example_alive && proc_peek_stat(pid, &stat) && !stat.is_exiting) {
        admission->is_example_alive = true;
        free(TAKE(admission->left_out.example));
    }
    note(&admission->left_out, why->message);
}

void admission_explain_failure(const struct admission *admission, struct error *error)
{
    const struct repeated_warning *why = &admission->left_out;
    if (why->count > 1)
        error_format(error, "none of the %zu processes can be sampled. For one, %s", why->count,
                     why->example);
    else
        error_format(error, "%s", why->example ?: "every process has exited");
}

static void say(struct repeated_warning *warning, const char *what, const struct warner *warner)
{
    if (warning->count == 1)
        warner_say(warner, "%s", warning->example);
    else if (warning->count)
        warner_say(warner, "%zu processes %s. For one, %s", warning->count, what, warning->example);
    free(warning->example);
}

void admission_finish(struct admission *admission, const struct warner *warner)
{
    say(&admission->left_out, "are left out", warner);
    say(&admission->limited, "have another tracer", warner);
    *admission = (struct admission){0};
}
