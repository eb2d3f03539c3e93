#include "report/dump/places.h"

#include "base/array.h"
#include "report/dump/idle_peers.h"
#include "report/dump/program_frames.h"

/* Stacks that agree for longer than this do the same work, and don't just share a way to wait. */
enum { MOST_WRAPPERS = 3 };

struct place_member {
    pid_t tid;
    size_t place;
};

static struct place place_of_group(thread_list group)
{
    struct place place = {group, wait_purpose_of_group(group), .standing = STANDING_UNKNOWN};
    array_each(frame, group[0]->frames)
        place.depth += program_frames_is_own_call(frame);
    if (place.purpose == PURPOSE_LOCK)
        place.standing = STANDING_HELD_UP;
    else if (place.purpose == PURPOSE_INPUT || place.purpose == PURPOSE_CONNECTION)
        place.standing = STANDING_IDLE;
    return place;
}

/* The runs of innermost frames that places end in. */
struct endings {
    struct interner runs;
    size_t *users; /* array, by run: how many places end in it, of those that are not held up */
};

static void endings_clear(struct endings *endings)
{
    interner_clear(&endings->runs);
    arrfree(endings->users);
}

/* Lengthens `run`, which is NULL at first, by a frame. Gives the count of its users. */
static size_t *extend_run(struct endings *endings, char **run, const struct dump_frame *frame)
{
    memory_append(run, "%s:%u\n", frame->function, frame->line);
    uint32_t id = interner_add(&endings->runs, *run, strlen(*run));
    if (id == arrlenu(endings->users))
        arrput(endings->users, 0);
    return &endings->users[id];
}

static void add_ending(struct endings *endings, const struct place *place)
{
    SCOPED(pointer_free) char *run = NULL;
    size_t length = 0;
    array_each(frame, place->threads[0]->frames)
        if (program_frames_is_own(frame) && length++ < MOST_WRAPPERS)
            ++*extend_run(endings, &run, frame);
}

/* A function in which threads with other business wait too says nothing about this place. */
static const struct dump_frame *skip_wrappers(struct endings *endings, const struct place *place)
{
    SCOPED(pointer_free) char *run = NULL;
    size_t length = 0, own_use = place->standing != STANDING_HELD_UP;
    array_each(frame, place->threads[0]->frames)
        if (program_frames_is_own(frame) &&
            (length++ == MOST_WRAPPERS || *extend_run(endings, &run, frame) <= own_use))
            return frame;
    return NULL;
}

static const struct dump_frame *first_named(const struct dump_thread *thread,
                                            const struct dump_frame *start)
{
    const struct dump_frame *in_library = NULL;
    enum code_kind language = program_frames_language(thread);
    for (const struct dump_frame *frame = start;
         frame && frame < thread->frames + arrlenu(thread->frames); frame++) {
        if (!program_frames_is_own(frame) || !program_frames_has_name(frame))
            continue;
        if (!program_frames_is_in_library(frame) && !program_frames_is_runtime(language, frame))
            return frame;
        in_library = program_frames_more_telling(in_library, frame);
    }
    return in_library;
}

static void find_telling_frames(struct place *all)
{
    SCOPED(endings_clear) struct endings endings = {0};
    array_each(place, all)
        if (place->standing != STANDING_HELD_UP)
            add_ending(&endings, place);
    array_each(place, all) {
        const struct dump_thread *thread = place->threads[0];
        place->telling = first_named(thread, skip_wrappers(&endings, place))
                             ?: first_named(thread, thread->frames);
    }
}

static int by_tid(const void *left, const void *right)
{
    const struct place_member *a = left, *b = right;
    return COMPARE(a->tid, b->tid);
}

struct places places_find(const struct dump *dump)
{
    SCOPED(array_free) thread_list waiting = NULL;
    array_each(process, dump->processes)
        array_each(thread, process->threads)
            if (thread->state == DUMP_SLEEPING || thread->state == DUMP_UNINTERRUPTIBLE)
                arrput(waiting, thread);
    SCOPED(array_free)
    thread_list *groups = thread_groups_make(dump, waiting, SAME_STACK | ANY_PROCESS);
    struct places places = {0};
    array_each(group, groups) {
        struct place place = place_of_group(*group);
        array_each(thread, *group)
            arrput(places.index, ((struct place_member){(*thread)->tid, arrlenu(places.all)}));
        arrput(places.all, place);
    }
    array_sort(places.index, by_tid);
    idle_peers_compare(dump, places.all);
    find_telling_frames(places.all);
    return places;
}

void places_clear(struct places *places)
{
    array_each(place, places->all)
        arrfree(place->threads);
    arrfree(places->all);
    arrfree(places->index);
}

const struct place *places_of(const struct places *places, const struct dump_thread *thread)
{
    const struct place_member *member =
        array_find(places->index, &(struct place_member){.tid = thread->tid}, by_tid);
    return member ? &places->all[member->place] : NULL;
}

struct ranked {
    thread_list threads;
    enum standing standing;
    size_t weight;
};

static int most_notable_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->standing != b->standing)
        return COMPARE(a->standing, b->standing);
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->threads[0]->tid, b->threads[0]->tid);
}

/* Where nothing else tells, the deeper of two stacks is more likely to be at work. */
static struct ranked rank_group(const struct places *places, thread_list group)
{
    const struct place *place = places_of(places, group[0]);
    struct ranked ranked = {group, place ? place->standing : STANDING_UNKNOWN, arrlenu(group)};
    if (place && place->standing == STANDING_UNKNOWN)
        ranked.weight *= place->depth + 1;
    return ranked;
}

thread_list *places_rank(const struct places *places, const struct dump *dump, thread_list threads)
{
    thread_list *groups = thread_groups_make(dump, threads, SAME_STACK | ANY_PROCESS);
    SCOPED(array_free) struct ranked *order = NULL;
    array_each(group, groups)
        arrput(order, rank_group(places, *group));
    array_sort(order, most_notable_first);
    array_clear(groups);
    array_each(ranked, order)
        arrput(groups, ranked->threads);
    return groups;
}
