#include "cli/common/targets.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/scheduling.h"
#include "cli/cli.h"
#include "target/live/lookup.h"

#define SEARCH_INTERVAL (500 * MILLISECOND)

void targets_clear(struct targets *targets)
{
    arrfree(targets->words);
    selectors_free(&targets->selectors);
    follower_clear(&targets->follower);
    admission_finish(&targets->late, NULL);
}

static bool find_selected(struct targets *targets, struct error *error)
{
    struct process_scanner *scanner = &targets->follower.scanner;
    if (!targets->selectors)
        return true;
    for (size_t i = arrlenu(scanner->selectors); i < arrlenu(targets->selectors); i++)
        arrput(scanner->selectors, selector_copy(&targets->selectors[i]));
    process_scanner_scan(scanner);
    targets->next_search = clock_now() + SEARCH_INTERVAL;
    return process_scanner_check(scanner, true, error);
}

pid_t *targets_list(struct targets *targets, struct error *error)
{
    SCOPED(array_free) pid_t *pids = lookup_targets(targets->words, targets->all, error);
    if ((targets->words && !pids) || !find_selected(targets, error))
        return NULL;
    array_each(match, targets->follower.scanner.matches)
        arrput(pids, match->pid);
    return TAKE(pids);
}

static void add_given(struct targets *targets, struct sampler *sampler, const pid_t *pids,
                      struct admission *admission)
{
    struct error error;
    array_each(pid, pids) {
        if (!admission_add(admission, sampler, 0, *pid, &error)) {
            admission_leave_out(admission, *pid, &error);
            continue;
        }
        targets->first = targets->first ?: *pid;
        arrput(targets->follower.given, *pid);
    }
    array_sort(targets->follower.given, proc_compare_ids);
}

bool targets_add(struct targets *targets, struct sampler *sampler, bool with_children,
                 struct error *error)
{
    HURRY_IF(targets->selectors != NULL);
    SCOPED(array_free) pid_t *pids = lookup_targets(targets->words, targets->all, error);
    if ((targets->words && !pids) || !find_selected(targets, error))
        return false;
    targets->follower.has_one_group = true;
    targets->follower.with_children = with_children;
    follower_prepare(&targets->follower, sampler);
    struct admission admission = {0};
    add_given(targets, sampler, pids, &admission);
    if (targets->selectors)
        follower_apply(&targets->follower, sampler, &admission);
    bool has_any = sampler_stats(sampler).processes > 0;
    if (!has_any)
        admission_explain_failure(&admission, error);
    admission_finish(&admission, has_any ? &cli_warner : NULL);
    return has_any;
}

int64_t targets_next_search(const struct targets *targets)
{
    return targets->selectors ? targets->next_search : INT64_MAX;
}

bool targets_follow(struct targets *targets, struct sampler *sampler, struct error *error)
{
    if (clock_now() < targets_next_search(targets))
        return true;
    process_scanner_scan(&targets->follower.scanner);
    targets->next_search = clock_now() + SEARCH_INTERVAL;
    sampler_pause(sampler);
    follower_apply(&targets->follower, sampler, &targets->late);
    return sampler_start(sampler, error);
}

static void say_of_later(void *context, const char *message)
{
    (void)context;
    warner_say(&cli_warner, "of the processes that came later: %s", message);
}

void targets_finish(struct targets *targets)
{
    admission_finish(&targets->late, &(struct warner){say_of_later, NULL});
}

char *targets_describe(const struct targets *targets)
{
    char *text = NULL;
    array_each(selector, targets->selectors) {
        SCOPED(pointer_free) char *one = selector_describe(selector);
        memory_append(&text, "%s%s", text ? ", " : "", one);
    }
    array_each(word, targets->words)
        memory_append(&text, "%s%s", text ? ", " : "", *word);
    return text;
}
