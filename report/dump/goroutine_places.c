#include "report/dump/goroutine_places.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"

/* A generator, or a stage of a pipeline, waits to send whenever it is ahead. */
enum { CROWD = 10 };

/* The first part of each import path in Go's standard library. */
static const char standard_packages[] =
    " archive bufio bytes cmp compress container context crypto database debug embed encoding "
    "errors"
    " expvar flag fmt go hash html image index internal io iter log maps math mime net os path"
    " plugin reflect regexp runtime slices sort strconv strings structs sync syscall testing text"
    " time unicode unique unsafe vendor weak ";

static bool is_standard(const char *function)
{
    size_t length = strcspn(function, "./");
    char word[16];
    /* In "go.uber.org/zap.New", the dot belongs to a host's name. */
    if ((function[length] == '.' && strchr(function, '/')) || length + 3 > sizeof word)
        return false;
    snprintf(word, sizeof word, " %.*s ", (int)length, function);
    return strstr(standard_packages, word);
}

bool goroutine_places_is_internal(const char *function)
{
    if (!strchr(function, '.'))
        return true;
    return text_starts_with(function, "runtime.") &&
           !isupper((unsigned char)function[strlen("runtime.")]) &&
           strcmp(function, "runtime.gopanic") != 0;
}

static bool is_mechanism(const char *function)
{
    return text_starts_with(function, "runtime.") || text_starts_with(function, "sync.") ||
           text_starts_with(function, "internal/");
}

/* The program's innermost frame. Where it has none, as in a connection of net/http, the outermost
 * says what the goroutine is for; but of one that is held up, the innermost says by what. */
static const struct dump_frame *find_telling(const struct goroutine_group *group)
{
    const struct dump_frame *telling = NULL;
    array_each(frame, group->frames) {
        if (!is_standard(frame->function) && !strstr(frame->function, "._Cfunc_"))
            return frame;
        if (!is_mechanism(frame->function) && (!telling || !goroutine_wait_holds_up(group->wait)))
            telling = frame;
    }
    return telling;
}

/* A dump keeps one copy of each text, so pointers can be compared. */
struct place_key {
    const char *function, *file, *state;
    uint32_t line;
    uint16_t wait, is_moving;
};

/* `keys` numbers the places from `first` on. */
static void add_part(struct goroutine_place **places, size_t first, struct interner *keys,
                     struct goroutine_place part)
{
    const struct goroutine_group *group = part.group;
    const struct dump_frame *frame = part.frame ?: group->created_by;
    struct place_key key = {frame ? frame->function : NULL,
                            frame ? frame->file : NULL,
                            group->wait == GOROUTINE_OTHER ? group->state : NULL,
                            frame ? frame->line : 0,
                            (uint16_t)group->wait,
                            part.is_moving};
    if (!part.count)
        return;
    size_t index = first + interner_add(keys, &key, sizeof key);
    if (index >= arrlenu(*places)) {
        arrput(*places, part);
    } else {
        (*places)[index].count += part.count;
        (*places)[index].moved += part.moved;
    }
}

static void add_places(struct goroutine_place **places, const struct dump_process *process)
{
    SCOPED(interner_clear) struct interner keys = {0};
    size_t first = arrlenu(*places);
    array_each(group, process->goroutines->groups) {
        if (group->is_runtime)
            continue;
        const struct dump_frame *frame = find_telling(group);
        add_part(
            places, first, &keys,
            (struct goroutine_place){process, group, frame, false,
                                     .count = arrlenu(group->members) - group->in_moving_queue});
        add_part(places, first, &keys,
                 (struct goroutine_place){process, group, frame, true, group->in_moving_queue,
                                          .moved = group->moved});
    }
}

static enum goroutine_standing standing_of(const struct goroutine_place *place)
{
    bool is_lock = goroutine_wait_is_lock(place->group->wait);
    if (is_lock && !place->is_moving)
        return GOROUTINES_STUCK_AT_LOCK;
    /* Senders that soon get their turn are only ahead of their receivers. */
    size_t held_up = is_lock ? place->count : place->count - place->moved;
    if (!goroutine_wait_holds_up(place->group->wait) || held_up < CROWD)
        return GOROUTINES_ORDINARY;
    return place->is_moving ? GOROUTINES_CONTENDING : GOROUTINES_PILED_UP;
}

static int rank_of(enum goroutine_standing standing)
{
    return standing == GOROUTINES_PILED_UP ? GOROUTINES_STUCK_AT_LOCK : (int)standing;
}

static int by_importance(const void *left, const void *right)
{
    const struct goroutine_place *a = left, *b = right;
    return COMPARE(rank_of(a->standing), rank_of(b->standing))
               ?: COMPARE(b->count, a->count)
               ?: COMPARE(a->process, b->process)
               ?: COMPARE(a->group->members->id, b->group->members->id);
}

struct goroutine_place *goroutine_places_find(const struct dump *dump)
{
    struct goroutine_place *places = NULL;
    array_each(process, dump->processes)
        if (process->goroutines)
            add_places(&places, process);
    array_each(place, places)
        place->standing = standing_of(place);
    array_sort(places, by_importance);
    return places;
}

static int by_interest(const void *left, const void *right)
{
    const struct goroutine_group *a = *(const struct goroutine_group *const *)left;
    const struct goroutine_group *b = *(const struct goroutine_group *const *)right;
    return COMPARE(a->is_runtime, b->is_runtime)
               ?: COMPARE(goroutine_wait_holds_up(b->wait), goroutine_wait_holds_up(a->wait))
               ?: COMPARE(arrlenu(b->members), arrlenu(a->members))
               ?: COMPARE(a->members->id, b->members->id);
}

const struct goroutine_group **goroutine_places_order_groups(const struct goroutines *goroutines)
{
    const struct goroutine_group **groups = NULL;
    array_each(group, goroutines->groups)
        arrput(groups, group);
    array_sort(groups, by_interest);
    return groups;
}
