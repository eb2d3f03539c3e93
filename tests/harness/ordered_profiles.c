#include "tests/harness/ordered_profiles.h"

#include "base/array.h"
#include "base/duration.h"
#include "profile/time_order.h"
#include "tests/harness/test.h"

#define TEXT(text) profile_add_string(profile, text)

struct profile *ordered_profile_create(void)
{
    struct profile *profile = profile_create();
    profile->period = profile->timeline.grain = 10 * MILLISECOND;
    profile->start_time = 1700000000 * SECOND;
    profile->has_queued = true;
    return profile;
}

uint32_t ordered_profile_stack(struct profile *profile, const char *names)
{
    SCOPED(array_free) uint32_t *locations = NULL;
    for (const char *end = names + strlen(names), *start; end > names;
         end = start - (start > names)) {
        for (start = end; start > names && start[-1] != ';';)
            start--;
        string_id name = profile_add_bytes(profile, start, (size_t)(end - start));
        arrput(locations, profile_add_named_location(profile, 0, name));
    }
    return profile_add_stack(profile, locations, arrlenu(locations));
}

void ordered_profile_add(struct profile *profile, uint32_t stack, struct labels labels, int start,
                         int end)
{
    int64_t length = (end - start) * MILLISECOND;
    labels.block = (uint32_t)start / 1000 + 1;
    uint32_t id =
        profile_add_sample(profile, (struct profile_sample){stack, labels, length / profile->period,
                                                            (double)length, 0});
    timeline_append(&profile->timeline,
                    (struct timeline_run){start * MILLISECOND, end * MILLISECOND, id});
    if (end * MILLISECOND > profile->duration)
        profile->duration = end * MILLISECOND;
}

struct profile *ordered_profile_example(void)
{
    struct profile *profile = ordered_profile_create();
    profile->command = TEXT("app --serve");
    uint32_t held = profile_add_blame(
        profile, (struct profile_blame){TEXT("cache_lock"),
                                        ordered_profile_stack(profile, "run;put;audit;flush"),
                                        TEXT("writer"), STATE_WAITING, WALK_ROOT, WAIT_FILE});
    uint32_t unknown = profile_add_blame(profile, (struct profile_blame){.lock = TEXT("0x10")});
    const struct {
        const char *stack;
        struct labels labels;
        int start, end;
    } runs[] = {
        {"main;parse", {7, 7, TEXT("app"), .state = STATE_RUNNING}, 0, 1000},
        {"run;idle", {7, 8, TEXT("writer"), .state = STATE_WAITING, .wait = WAIT_SLEEP}, 0, 2000},
        {"main;parse", {7, 7, TEXT("app"), .state = STATE_QUEUED}, 1000, 2000},
        {"other;work", {9, 9, TEXT("a\"<b"), .state = STATE_RUNNING}, 1000, 2000},
        {"main;put",
         {7, 7, TEXT("app"), 0, STATE_WAITING, WALK_ROOT, WAIT_MUTEX, held, 0},
         2000,
         3000},
        {"run;put;audit", {7, 8, TEXT("writer"), .state = STATE_RUNNING}, 2000, 3000},
        {"main;parse", {7, 7, TEXT("app"), .state = STATE_RUNNING}, 3000, 4000},
        {"run;put",
         {7, 8, TEXT("writer"), 0, STATE_WAITING, WALK_ROOT, WAIT_MUTEX, unknown, 0},
         3000,
         4000},
        {"other;work", {9, 9, TEXT("a\"<b"), .state = STATE_RUNNING}, 3000, 4000},
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        ordered_profile_add(profile, ordered_profile_stack(profile, runs[i].stack), runs[i].labels,
                            runs[i].start, runs[i].end);
    resources_add(&profile->resources, (struct resource_reading){0, {[RESOURCE_RSS] = 1000}});
    resources_add(
        &profile->resources,
        (struct resource_reading){2 * SECOND, {1e9, 2e8, 1e9, 4e8, 50, 6, 3000, 800, 500}});
    resources_add(
        &profile->resources,
        (struct resource_reading){4 * SECOND, {4e9, 4e8, 1e9, 4e8, 70, 6, 2000, 900, 500}});
    return profile;
}

static void describe_stack(char **text, const struct profile *profile, uint32_t id)
{
    struct profile_stack stack = profile_stack(profile, id);
    for (size_t i = stack.depth; i-- > 0;) {
        uint32_t function = profile_lines(profile, stack.locations[i]).lines[0].function;
        memory_append(text, "%c%s", i + 1 == stack.depth ? ' ' : ';',
                      profile_string(profile, profile->functions[function].name));
    }
}

char *ordered_profile_describe(const struct profile *profile)
{
    char *text = memory_copy_text("");
    SCOPED(array_free) struct timeline_run *runs = time_order_runs(profile);
    array_each(run, runs) {
        const struct profile_sample *sample = &profile->samples[run->sample];
        const struct profile_blame *blame = &profile->blames[sample->labels.blame];
        memory_append(&text, "%d %d-%d %s", sample->labels.tid, (int)(run->start / MILLISECOND),
                      (int)(run->end / MILLISECOND), thread_state_name(sample->labels.state));
        describe_stack(&text, profile, sample->stack);
        if (blame->lock)
            memory_append(&text, " for %s", profile_string(profile, blame->lock));
        if (blame->state)
            memory_append(&text, " of %s %s %s %s", profile_string(profile, blame->thread),
                          thread_state_name(blame->state), wait_kind_name(blame->wait),
                          walk_end_name(blame->walk_end));
        describe_stack(&text, profile, blame->stack);
        memory_append(&text, "\n");
    }
    return test_keep(text);
}
