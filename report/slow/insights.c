#include "report/slow/insights.h"

#include "base/array.h"
#include "base/duration.h"
#include "report/slow/episodes.h"

/* A picture has no room for more, so the longest are kept. */
enum { MOST_EPISODES = 200 };

static int longest_first(const void *left, const void *right)
{
    const struct episode *a = left, *b = right;
    return COMPARE(b->end - b->start, a->end - a->start) ?: COMPARE(a->start, b->start);
}

static int earliest_first(const void *left, const void *right)
{
    const struct episode *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

static void add_episodes(struct flamegraph_insights *insights, const struct profile *profile)
{
    if (!profile->timeline.runs || profile->lacks_states || profile->duration <= 0)
        return;
    SCOPED(own_stacks_clear) struct own_stacks stacks = {.profile = profile};
    SCOPED(array_free) struct episode *episodes = episodes_find(&stacks);
    if (arrlenu(episodes) > MOST_EPISODES) {
        array_sort(episodes, longest_first);
        arrsetlen(episodes, MOST_EPISODES);
        array_sort(episodes, earliest_first);
    }
    array_each(episode, episodes) {
        SCOPED(pointer_free) char *where = episode_where(profile, episode);
        SCOPED(pointer_free) char *remark = episode_remark(profile, episode);
        struct flamegraph_episode marked = {
            episode->start, episode->end,
            memory_copy_text(profile_string(profile, own_stack_innermost(episode->path))),
            memory_format("%s in %s (%s)", duration_show(episode->end - episode->start).text, where,
                          remark)};
        arrput(insights->episodes, marked);
    }
}

bool insights_filter(struct profile *profile, const struct view_options *options, const char *input,
                     struct finding **findings, struct flamegraph_insights *insights,
                     struct error *error)
{
    if (!diagnosis_start_filter(profile, options, input, findings, error))
        return false;
    array_each(finding, *findings)
        arrput(insights->findings, memory_copy_text(finding->text));
    add_episodes(insights, profile);
    return diagnosis_end_filter(profile, options, error);
}

void insights_clear(struct flamegraph_insights *insights)
{
    array_free_texts(&insights->findings);
    array_each(episode, insights->episodes) {
        free(episode->function);
        free(episode->text);
    }
    arrfree(insights->episodes);
}
