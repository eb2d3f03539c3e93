#include "report/slow/episodes.h"

#include <sys/param.h>

#include "base/duration.h"
#include "base/sorted.h"
#include "profile/time_order.h"
#include "report/slow/main_path.h"

#define SHORTEST_EPISODE (200 * MILLISECOND)
#define MOST_SHARE_OF_LIFE (1.0 / 3)

/* A stretch may be broken by a few samples from elsewhere. */
enum { FEWEST_GRAINS = 4, GRAINS_IN_GAP = 2 };
#define LEAST_COVER 0.85

/* Of the time just before and just after, one activity must have this much. */
#define USUAL_SHARE 0.25

struct stretch {
    string_id function;
    size_t first, last; /* runs */
    int64_t covered, length;
    size_t level; /* of the function in its stack */
};

/* Of one function in one thread. */
struct tally {
    int64_t total, in_stretches;
    struct stretch open;
    int64_t around[2]; /* scratch: its time before and after some stretch */
    bool has_episode;
};

struct search {
    struct own_stacks *stacks;
    const struct profile *profile;
    struct timeline_run *runs;            /* array */
    size_t first, end;                    /* those of the thread in hand */
    struct tally *tallies;                /* by name */
    string_id *touched;                   /* array: those in use */
    struct stretch *stretches, *in_order; /* arrays: the same, by length and by start */
    bool *is_taken;                       /* by run */
    struct episode *episodes;             /* array */
};

static void search_clear(struct search *search)
{
    arrfree(search->runs);
    free(search->tallies);
    arrfree(search->touched);
    arrfree(search->stretches);
    arrfree(search->in_order);
    free(search->is_taken);
    arrfree(search->episodes);
}

/* What a run's thread was doing; or the holder of the lock that it waited for. */
static struct profile_blame doing(const struct search *search, size_t run)
{
    const struct profile_sample *sample = &search->profile->samples[search->runs[run].sample];
    struct profile_blame blame = search->profile->blames[sample->labels.blame];
    return blame.state ? blame
                       : (struct profile_blame){.stack = sample->stack,
                                                .state = sample->labels.state,
                                                .wait = sample->labels.wait};
}

static struct own_stack stack_of(const struct search *search, size_t run)
{
    return own_stacks_get(search->stacks, doing(search, run).stack);
}

static int64_t length_of(const struct search *search, size_t run)
{
    return search->runs[run].end - search->runs[run].start;
}

static void close_stretch(struct search *search, struct tally *tally)
{
    struct stretch stretch = tally->open;
    tally->open = (struct stretch){0};
    if (!stretch.covered)
        return;
    stretch.length = search->runs[stretch.last].end - search->runs[stretch.first].start;
    if (stretch.length >= SHORTEST_EPISODE &&
        stretch.length / FEWEST_GRAINS >= search->profile->timeline.grain &&
        (double)stretch.covered >= LEAST_COVER * (double)stretch.length) {
        tally->in_stretches += stretch.covered;
        arrput(search->stretches, stretch);
    }
}

static void tally_run(struct search *search, size_t run)
{
    struct profile_blame what = doing(search, run);
    struct own_stack stack = stack_of(search, run);
    bool is_idle = what.state == STATE_WAITING &&
                   own_stacks_awaits_work(search->stacks, what.stack, what.wait);
    for (size_t i = 0; i < stack.depth; i++) {
        struct tally *tally = &search->tallies[stack.names[i]];
        if (!tally->total)
            arrput(search->touched, stack.names[i]);
        tally->total += length_of(search, run);
        if (is_idle)
            continue;
        if (tally->open.covered &&
            (search->runs[run].start - search->runs[tally->open.last].end - 1) / GRAINS_IN_GAP >=
                search->profile->timeline.grain)
            close_stretch(search, tally);
        if (!tally->open.covered)
            tally->open = (struct stretch){stack.names[i], run, .level = i};
        tally->open.last = run;
        tally->open.covered += length_of(search, run);
    }
}

static int64_t time_elsewhere(const struct search *search, const struct stretch *stretch)
{
    const struct tally *tally = &search->tallies[stretch->function];
    return tally->total - tally->in_stretches;
}

static int longest_first(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return COMPARE(b->length, a->length) ?: COMPARE(a->first, b->first) ?: COMPARE(a->level, b->level);
}

DEFINE_ORDER(by_first, struct stretch, first)

/* Of the functions that fill nearly all of `longest`, the one that the thread uses least at other
 * times, and then the deepest. */
static struct stretch most_specific(const struct search *search, const struct stretch *longest)
{
    const struct stretch *best = longest;
    const struct stretch *last = array_last_up_to(search->in_order, first, longest->last);
    for (size_t i = (size_t)(last - search->in_order) + 1;
         i-- > 0 && search->in_order[i].first >= longest->first;) {
        const struct stretch *other = &search->in_order[i];
        if (other->last > longest->last ||
            (double)other->length < LEAST_COVER * (double)longest->length)
            continue;
        int64_t more = time_elsewhere(search, other) - time_elsewhere(search, best);
        if (more < 0 || (more == 0 && other->level > best->level))
            best = other;
    }
    return *best;
}

/* Adds up the functions of the runs on one side, other than the callers that the episode shares.
 * Gives how much time that was. */
static int64_t tally_side(struct search *search, const struct stretch *stretch,
                          struct own_stack path, bool is_after, string_id **seen)
{
    int64_t time = 0;
    for (size_t run = is_after ? stretch->last : stretch->first;
         time < stretch->length && (is_after ? ++run < search->end : run-- > search->first);) {
        struct own_stack stack = stack_of(search, run);
        int64_t length = MIN(length_of(search, run), stretch->length - time);
        for (size_t i = 0; i < stack.depth; i++) {
            if (i + 1 < stack.depth && own_stack_has(path, stack.names[i]))
                continue;
            search->tallies[stack.names[i]].around[is_after] += length;
            arrput(*seen, stack.names[i]);
        }
        time += length;
    }
    return time;
}

static bool interrupts_usual_work(struct search *search, const struct stretch *stretch,
                                  struct own_stack path)
{
    SCOPED(array_free) string_id *seen = NULL;
    double before = (double)tally_side(search, stretch, path, false, &seen);
    double after = (double)tally_side(search, stretch, path, true, &seen);
    bool is_same = false;
    array_each(name, seen) {
        int64_t *around = search->tallies[*name].around;
        is_same |=
            (double)around[0] > USUAL_SHARE * before && (double)around[1] > USUAL_SHARE * after;
        around[0] = around[1] = 0;
    }
    return is_same;
}

static struct episode describe(struct search *search, const struct stretch *stretch)
{
    string_id function = stretch->function;
    struct episode episode = {search->runs[stretch->first].start, search->runs[stretch->last].end,
                              .threads = 1};
    SCOPED(array_free) struct weighted_stack *parts = NULL;
    for (size_t run = stretch->first; run <= stretch->last; run++) {
        struct profile_blame what = doing(search, run);
        episode.times[what.state] += (double)length_of(search, run);
        episode.on_socket += what.wait == WAIT_SOCKET ? (double)length_of(search, run) : 0;
        if (own_stack_has(stack_of(search, run), function))
            arrput(parts, ((struct weighted_stack){what.stack, (double)length_of(search, run)}));
    }
    episode.path = main_path_find(search->stacks, parts, 0.5).stack;
    if (parts && !own_stack_has(episode.path, function))
        episode.path = own_stacks_get(search->stacks, parts[0].stack);
    while (own_stack_innermost(episode.path) != function)
        episode.path.depth--;
    return episode;
}

static bool take(struct search *search, const struct stretch *stretch)
{
    for (size_t run = stretch->first; run <= stretch->last; run++)
        if (search->is_taken[run])
            return false;
    memset(search->is_taken + stretch->first, true, stretch->last + 1 - stretch->first);
    return true;
}

static void choose_episodes(struct search *search)
{
    double life = (double)(search->runs[search->end - 1].end - search->runs[search->first].start);
    size_t kept = 0;
    array_each(stretch, search->stretches)
        if ((double)search->tallies[stretch->function].total <= MOST_SHARE_OF_LIFE * life)
            search->stretches[kept++] = *stretch;
    arrsetlen(search->stretches, kept);
    array_sort(search->stretches, longest_first);
    array_clear(search->in_order);
    array_extend(search->in_order, search->stretches);
    array_sort(search->in_order, by_first);
    SCOPED(array_free) struct episode *doubtful = NULL;
    array_each(stretch, search->stretches) {
        if (!take(search, stretch))
            continue;
        struct stretch specific = most_specific(search, stretch);
        struct episode episode = describe(search, &specific);
        /* A thread that gets little CPU makes any of its work last long. */
        if (episode.times[STATE_QUEUED] > (double)specific.length / 2 &&
            (double)specific.length - episode.times[STATE_QUEUED] < SHORTEST_EPISODE)
            continue;
        if (interrupts_usual_work(search, stretch, episode.path)) {
            search->tallies[specific.function].has_episode = true;
            arrput(search->episodes, episode);
        } else {
            arrput(doubtful, episode);
        }
    }
    /* Such as one that the recording's start or end has cut. */
    array_each(episode, doubtful)
        if (search->tallies[own_stack_innermost(episode->path)].has_episode)
            arrput(search->episodes, *episode);
}

static void search_thread(struct search *search)
{
    for (size_t run = search->first; run < search->end; run++)
        tally_run(search, run);
    array_each(name, search->touched)
        close_stretch(search, &search->tallies[*name]);
    choose_episodes(search);
    array_each(name, search->touched)
        search->tallies[*name] = (struct tally){0};
    array_clear(search->touched);
    array_clear(search->stretches);
}

static int by_start(const void *left, const void *right)
{
    const struct episode *a = left, *b = right;
    int order = COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end);
    return order ?: COMPARE(own_stack_innermost(a->path), own_stack_innermost(b->path));
}

/* A waiter sees only part of what a holder does, and so may name a function further down. */
static bool absorb(struct episode *joined, const struct episode *other)
{
    struct episode outer = *joined;
    if (!own_stack_has(other->path, own_stack_innermost(joined->path))) {
        if (!own_stack_has(joined->path, own_stack_innermost(other->path)))
            return false;
        outer = *other;
    }
    outer.start = joined->start;
    outer.end = MAX(joined->end, other->end);
    outer.threads = joined->threads + 1;
    *joined = outer;
    return true;
}

/* Joins those that several threads had in one function at once. */
static struct episode *join(struct episode *all)
{
    enum { MOST_COMPARED = 64 };
    struct episode *joined = NULL;
    array_sort(all, by_start);
    array_each(episode, all) {
        bool is_joined = false;
        for (size_t back = 1; !is_joined && back <= MIN(MOST_COMPARED, arrlenu(joined)); back++) {
            struct episode *earlier = &joined[arrlenu(joined) - back];
            is_joined = episode->start < earlier->end && absorb(earlier, episode);
        }
        if (!is_joined)
            arrput(joined, *episode);
    }
    return joined;
}

struct episode *episodes_find(struct own_stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    if (!time_order_is_kept(profile))
        return NULL;
    SCOPED(search_clear) struct search search = {stacks, profile, .runs = time_order_runs(profile)};
    search.tallies = memory_allocate(interner_count(&profile->strings), sizeof *search.tallies);
    search.is_taken = memory_allocate(arrlenu(search.runs), sizeof *search.is_taken);
    for (; search.first < arrlenu(search.runs); search.first = search.end) {
        search.end = time_order_thread_end(profile, search.runs, search.first);
        search_thread(&search);
    }
    return join(search.episodes);
}

char *episode_where(const struct profile *profile, const struct episode *episode)
{
    return main_path_text(profile, (struct main_path){.stack = episode->path});
}

char *episode_remark(const struct profile *profile, const struct episode *episode)
{
    char *remark = own_stacks_state_text(profile, episode->times, episode->path.call);
    if (episode->threads > 1)
        memory_append(&remark, "; takes up %zu threads", episode->threads);
    return remark;
}
