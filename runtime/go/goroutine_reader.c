#include "runtime/go/goroutine_reader.h"

#include <sys/param.h>

#include "arch/runtimes.h"
#include "base/duration.h"
#include "base/sorted.h"
#include "unwind/go_switch.h"

enum { MOST_ATTEMPTS = 8 };
#define LONGEST_READING (20 * SECOND)

/* Most parked goroutines use less than the first size. */
enum { FIRST_COPY = 4 << 10, LATER_COPY = 32 << 10 };

/* A g's fields, wherever its version has them. */
struct g {
    uint64_t stack_low, stack_high;
    uint64_t sp, pc, link; /* where it is, unless it is running */
    uint64_t id, parent, created_at, start;
    uint32_t status;
    uint8_t wait_reason, runs;
};

/* A frame of one of the threads. */
struct thread_frame {
    uint64_t sp;
    const struct walk *walk;
    size_t index;
};

struct reading {
    struct go_goroutine_reader *reader;
    struct thread_frame *thread_frames; /* array, by sp */
    struct go_group *group;             /* being made, with room for UNWIND_MAX_DEPTH frames */
    uint64_t object;                    /* of the goroutine being read */
    size_t walked_frames, kept_frames;

    /* Part of the stack being walked. */
    uint64_t copy_start;
    size_t copy_size;
    unsigned char copy[LATER_COPY];
};

DEFINE_ORDER(by_sp, struct thread_frame, sp)

static uint64_t word_at(const unsigned char *bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static bool is_alive(const struct g *g)
{
    return g->status != GO_IDLE && g->status != GO_DEAD && g->status != GO_DEAD_EXTRA;
}

/* A g that a thread has only just made has no `self` yet, but it is dead until it has. */
static bool read_g(const struct go_program *program, uint64_t address, struct g *g)
{
    const struct go_layout *layout = program->layout;
    unsigned char bytes[GO_G_SIZE];
    struct go_g_start start;
    if (!remote_read_all(program->remote, address, bytes, sizeof bytes))
        return false;
    memcpy(&start, bytes, sizeof start);
    uint32_t status = (uint32_t)word_at(bytes, layout->status) & ~(uint32_t)GO_BEING_SCANNED;
    uint64_t syscall_sp = word_at(bytes, layout->syscall_sp);
    *g = (struct g){
        .stack_low = start.stack_low,
        .stack_high = start.stack_high,
        .sp = syscall_sp ?: start.sp,
        .pc = syscall_sp ? word_at(bytes, layout->syscall_sp + WORD_SIZE) : start.pc,
        .link = syscall_sp ? 0 : word_at(bytes, layout->syscall_sp - GO_LINK_BEFORE_SYSCALL_SP),
        .id = word_at(bytes, layout->id),
        .parent = layout->parent ? word_at(bytes, layout->parent) : 0,
        .created_at = word_at(bytes, layout->created_at),
        .start = word_at(bytes, layout->start),
        .status = status,
        .wait_reason = status == GO_WAITING || status == GO_LEAKED ? bytes[layout->wait_reason] : 0,
        .runs = bytes[layout->runs],
    };
    return !is_alive(g) || (start.self == address && status <= GO_LEAKED && g->id <= INT64_MAX &&
                            g->parent <= INT64_MAX);
}

/* The collector may move the stack of a goroutine that does not run, so this counts from its top.
 */
static uint64_t mark_of(const struct g *g)
{
    uint64_t state = (uint64_t)g->status << 16 | (uint64_t)g->wait_reason << 8 | g->runs;
    return hash_pair(hash_pair(g->id, state), hash_pair(g->pc, g->stack_high - g->sp));
}

static bool read_stack_word(struct reading *reading, const struct g *g, uint64_t address,
                            uint64_t *word)
{
    if (address < g->stack_low || address >= g->stack_high)
        return false;
    uint64_t offset = address - reading->copy_start;
    if (offset >= reading->copy_size || reading->copy_size - offset < sizeof *word) {
        size_t size = MIN(g->stack_high - address, reading->copy_size ? LATER_COPY : FIRST_COPY);
        reading->copy_start = address;
        reading->copy_size =
            remote_read(reading->reader->program->remote, address, reading->copy, size);
        offset = 0;
    }
    if (reading->copy_size < sizeof *word)
        return false;
    *word = word_at(reading->copy, offset);
    return true;
}

/* NULL if the address is not in the program's Go code. Good until the next call. */
static const struct go_location *add_frame(struct reading *reading, uint64_t pc, bool is_caller)
{
    struct go_locations *locations = &reading->reader->locations;
    struct go_group *group = reading->group;
    uint32_t number;
    if (!go_locations_find(locations, pc, is_caller, &number))
        return NULL;
    reading->walked_frames += arrlenu(locations->all[number].lines);
    group->frames[group->depth++] = number;
    return &locations->all[number];
}

static enum walk_end walk_saved(struct reading *reading, const struct g *g)
{
    reading->copy_size = 0;
    uint64_t sp = g->sp, pc = g->pc, link = g->link;
    for (bool is_caller = true; reading->group->depth < UNWIND_MAX_DEPTH;) {
        const struct go_location *location = add_frame(reading, pc, is_caller);
        if (!location)
            return WALK_NO_RULE;
        if (location->is_top)
            return WALK_ROOT;
        if (!location->has_frame_size || (location->leaves_go && reading->group->depth > 1))
            return WALK_NO_RULE;
        uint64_t size = (uint64_t)location->frame_size + CALL_PUSH_SIZE;
        sp += size;
        pc = link;
        link = 0;
        if (size && !read_stack_word(reading, g, sp - go_return_distance(size), &pc))
            return WALK_UNREADABLE;
        /* An argument that outlasts a call is saved in the caller's frame. */
        if (location->waits_on_argument)
            read_stack_word(reading, g, sp + GO_FIRST_ARGUMENT_AT, &reading->object);
        if (HAS_LINK_REGISTER && location->is_injected && read_stack_word(reading, g, sp, &link))
            sp += GO_INJECTED_FRAME_SIZE;
        is_caller = !location->is_injected;
    }
    return WALK_TOO_DEEP;
}

static bool is_on_stack(const struct g *g, uint64_t sp)
{
    return g->stack_low <= sp && sp < g->stack_high;
}

/* Takes the frames that a thread had on this goroutine's stack. That was a moment ago, so the stack
 * may have been another's: it must at least begin with the same function. */
static enum walk_end walk_running(struct reading *reading, const struct g *g)
{
    const struct thread_frame *outermost =
        array_last_up_to(reading->thread_frames, sp, g->stack_high - 1);
    if (!outermost || !is_on_stack(g, outermost->sp))
        return WALK_NOT_CAPTURED;
    const struct walk_frame *frames = outermost->walk->frames;
    size_t first = outermost->index;
    while (first > 0 && is_on_stack(g, frames[first - 1].sp))
        first--;
    uint64_t start = 0;
    for (const struct walk_frame *frame = &frames[first]; frame <= &frames[outermost->index];
         frame++) {
        const struct go_location *location =
            add_frame(reading, frame->address + frame->is_caller, frame->is_caller);
        if (!location)
            break;
        if (location->is_top && start == g->start)
            return WALK_ROOT;
        start = location->function_start;
    }
    reading->group->depth = 0;
    return WALK_NOT_CAPTURED;
}

/* Fills in the group's frames. `g` is left as it was last seen. */
static enum walk_end walk_steadily(struct reading *reading, uint64_t address, struct g *g)
{
    const struct go_program *program = reading->reader->program;
    for (int attempt = 0; attempt < MOST_ATTEMPTS && is_alive(g); attempt++) {
        reading->group->depth = 0;
        reading->object = 0;
        if (g->status == GO_RUNNING)
            return walk_running(reading, g);
        enum walk_end end = walk_saved(reading, g);
        if (program->remote.source && g->status != GO_COPYING_STACK)
            return end;
        struct g after;
        if (!read_g(program, address, &after))
            break;
        bool is_steady = mark_of(&after) == mark_of(g) && after.stack_high == g->stack_high &&
                         g->status != GO_COPYING_STACK;
        *g = after;
        if (is_steady)
            return end;
    }
    reading->group->depth = 0;
    return WALK_NOT_CAPTURED;
}

static uint32_t number_or_none(struct go_locations *locations, uint64_t pc, bool is_caller)
{
    uint32_t number;
    return pc && go_locations_find(locations, pc, is_caller, &number) ? number : GO_NO_LOCATION;
}

static uint32_t keep_group(struct reading *reading)
{
    struct go_goroutine_reader *reader = reading->reader;
    const struct go_group *group = reading->group;
    size_t count = interner_count(&reader->groups);
    uint32_t number =
        interner_add(&reader->groups, group, sizeof *group + group->depth * sizeof *group->frames);
    reading->kept_frames += number == count; /* for its creator */
    for (uint32_t i = 0; number == count && i < group->depth; i++)
        reading->kept_frames += arrlenu(reader->locations.all[group->frames[i]].lines);
    return number;
}

static void read_goroutine(struct reading *reading, uint64_t address)
{
    struct go_goroutine_reader *reader = reading->reader;
    struct go_group *group = reading->group;
    struct g g;
    if (!read_g(reader->program, address, &g)) {
        reader->damaged++;
        return;
    }
    group->end = walk_steadily(reading, address, &g);
    if (!is_alive(&g))
        return;
    group->status = g.status;
    group->wait_reason = g.wait_reason;
    /* The runtime's start-up code starts the first, which Go's tracebacks don't mention either. */
    group->created_at = number_or_none(&reader->locations, g.id == 1 ? 0 : g.created_at, true);
    group->start = number_or_none(&reader->locations, g.start, false);
    struct go_goroutine goroutine = {
        address, g.id, g.parent, keep_group(reading), mark_of(&g), .object = reading->object};
    arrput(reader->goroutines, goroutine);
}

/* The list only grows, but then it moves, and its old place may be used for something else. */
static bool read_list(struct go_goroutine_reader *reader, uint64_t **addresses)
{
    struct remote remote = reader->program->remote;
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        struct go_slice all, after;
        if (!remote_read_all(remote, reader->program->all_goroutines, &all, sizeof all))
            return false;
        size_t count = MIN(all.length, (uint64_t)GO_MOST_GOROUTINES);
        arrsetlen(*addresses, count);
        reader->skipped = all.length - count;
        if (all.length <= all.capacity && count &&
            remote_read_all(remote, all.items, *addresses, count * sizeof **addresses) &&
            remote_read_all(remote, reader->program->all_goroutines, &after, sizeof after) &&
            after.items == all.items)
            return true;
    }
    return false;
}

static int by_value(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

struct stack_place {
    uint64_t stack, address;
};

DEFINE_ORDER(by_stack, struct stack_place, stack)

/* Sorts the list, and clears entries that repeat. */
static void drop_repeats(struct go_goroutine_reader *reader, uint64_t *addresses)
{
    array_sort(addresses, by_value);
    for (size_t i = 1; i < arrlenu(addresses); i++) {
        if (addresses[i] && addresses[i] == addresses[i - 1]) {
            addresses[i - 1] = 0;
            reader->damaged++;
        }
    }
}

/* A compressed core can only be read forwards. So this reads every g in order, which its reader
 * then has at hand, and puts them in the order of their stacks. */
static void order_by_stack(const struct go_program *program, uint64_t *addresses)
{
    SCOPED(array_free) struct stack_place *places = NULL;
    array_each(address, addresses) {
        struct g g;
        uint64_t stack = read_g(program, *address, &g) ? g.stack_low : 0;
        arrput(places, ((struct stack_place){stack, *address}));
    }
    array_sort(places, by_stack);
    array_each(place, places)
        addresses[place - places] = place->address;
}

static struct thread_frame *list_thread_frames(const struct walk *threads)
{
    struct thread_frame *frames = NULL;
    array_each(walk, threads)
        for (size_t i = 0; i < walk->depth; i++)
            arrput(frames, ((struct thread_frame){walk->frames[i].sp, walk, i}));
    array_sort(frames, by_sp);
    return frames;
}

static bool has_room(const struct reading *reading)
{
    return reading->walked_frames < GO_MOST_WALKED_FRAMES &&
           reading->kept_frames < GO_MOST_KEPT_FRAMES &&
           !go_locations_are_full(&reading->reader->locations);
}

struct go_goroutine_reader *go_goroutine_reader_create(const struct go_program *program,
                                                       const struct walk *threads,
                                                       struct error *error)
{
    int64_t deadline = clock_now() + LONGEST_READING;
    OWNED(go_goroutine_reader) *reader = NEW(struct go_goroutine_reader);
    reader->program = reader->locations.program = program;
    SCOPED(array_free) uint64_t *addresses = NULL;
    if (!read_list(reader, &addresses)) {
        error_format(error, "the runtime's list of them is damaged");
        return NULL;
    }
    drop_repeats(reader, addresses);
    if (program->remote.source)
        order_by_stack(program, addresses);

    SCOPED(array_free) struct thread_frame *thread_frames = list_thread_frames(threads);
    SCOPED(pointer_free)
    struct go_group *group =
        memory_allocate(1, sizeof *group + UNWIND_MAX_DEPTH * sizeof *group->frames);
    struct reading reading = {reader, thread_frames, .group = group};
    array_each(address, addresses) {
        if (!has_room(&reading) || clock_now() > deadline)
            reader->skipped++;
        else if (*address) /* the length grows just before the entry is stored */
            read_goroutine(&reading, *address);
    }
    return TAKE(reader);
}

void go_goroutine_reader_destroy(struct go_goroutine_reader *reader)
{
    go_locations_clear(&reader->locations);
    interner_clear(&reader->groups);
    arrfree(reader->goroutines);
    free(reader);
}

void go_goroutine_reader_look_again(struct go_goroutine_reader *reader, const bool *is_wanted)
{
    SCOPED(array_free) uint64_t *moving = NULL;
    array_each(goroutine, reader->goroutines) {
        struct g g;
        goroutine->has_run =
            is_wanted[goroutine->group] &&
            (!read_g(reader->program, goroutine->address, &g) || mark_of(&g) != goroutine->mark);
        if (goroutine->has_run && goroutine->object)
            arrput(moving, goroutine->object);
    }
    array_sort(moving, by_value);
    array_each(goroutine, reader->goroutines)
        goroutine->is_in_moving_queue =
            goroutine->has_run ||
            (is_wanted[goroutine->group] && array_find(moving, &goroutine->object, by_value));
}
