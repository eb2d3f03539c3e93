#include "runtime/python/threads.h"

#include <sys/param.h>

#include "base/array.h"
#include "runtime/python/objects.h"
#include "target/glibc_objects.h"

enum { MOST_INTERPRETERS = 256, MOST_THREADS = 1 << 15 };

/* A free-threaded build has a flag before these. */
struct gil {
    uint64_t interval, last_holder;
    int32_t is_locked;
};
enum { GIL_SIZE = 208 };

/* A listing may take several calls, and each goes on where the last ended. */
struct listing {
    struct python_layout layout;
    uint64_t runtime, interpreter;
    int interpreters;
    bool is_done;
    uint64_t state;
    struct python_items threads;
};

static bool next_interpreter(struct python_memory memory, struct listing *listing)
{
    listing->interpreter = listing->interpreters
                               ? python_field(memory, listing->interpreter, PY_INTERPRETER_NEXT)
                               : python_field(memory, listing->runtime, PY_RUNTIME_INTERPRETERS);
    listing->is_done = !listing->interpreter || ++listing->interpreters > MOST_INTERPRETERS;
    return !listing->is_done;
}

static struct python_state read_state(struct python_memory memory, const struct listing *listing)
{
    const struct python_layout *layout = memory.layout;
    struct python_state state = {listing->state,
                                 .ident = python_field(memory, listing->state, PY_STATE_IDENT),
                                 .interpreter = listing->interpreters};
    state.gil = layout->minor >= 12 ? python_field(memory, listing->interpreter, PY_INTERPRETER_GIL)
                                    : listing->runtime + layout->at[PY_RUNTIME_GIL];
    /* The C library's record comes first, since early 3.11 keeps its parent's id after a fork. */
    state.tid = glibc_thread_id(memory.remote, state.ident);
    if (!state.tid && layout->minor >= 11)
        state.tid = (pid_t)python_field(memory, state.address, PY_STATE_NATIVE_ID);
    uint64_t frame = python_field(memory, state.address, PY_STATE_FRAME);
    state.has_frames = layout->minor == 11 || layout->minor == 12
                           ? python_field(memory, frame, PY_CFRAME_FRAME)
                           : frame;
    return state;
}

static void list_states(struct remote remote, struct remote_job *job)
{
    struct listing *listing = job->head;
    struct python_memory memory = {remote, &listing->layout};
    for (struct python_state *next = job->items; job->size + sizeof *next <= job->room;) {
        if (listing->state) {
            *next++ = read_state(memory, listing);
            job->size += sizeof *next;
            listing->state = python_field(memory, listing->state, PY_STATE_NEXT);
        } else if (next_interpreter(memory, listing)) {
            listing->state = python_field(memory, listing->interpreter, PY_INTERPRETER_STATES);
        } else {
            return;
        }
    }
}

static struct python_items active_threads(struct python_memory memory, uint64_t interpreter)
{
    uint64_t modules = python_field(memory, interpreter, PY_INTERPRETER_MODULES);
    uint64_t globals = python_member(memory, python_lookup(memory, modules, "threading"), 0);
    return python_items_of(memory, python_lookup(memory, globals, "_active"));
}

/* The key is the ident, and such a number is its own hash. */
static struct python_named_thread read_named(struct python_memory memory, struct python_item item)
{
    int minor = memory.layout->minor;
    const char *end = minor <= 12 ? "_tstate_lock" : minor == 13 ? "_handle" : "_os_thread_handle";
    struct python_named_thread thread = {
        item.hash, .end = python_member(memory, python_attribute(memory, item.value, end), 0)};
    python_text(memory, python_attribute(memory, item.value, "_name"), thread.name,
                sizeof thread.name);
    return thread;
}

static void list_named(struct remote remote, struct remote_job *job)
{
    struct listing *listing = job->head;
    struct python_memory memory = {remote, &listing->layout};
    struct python_item item;
    for (struct python_named_thread *next = job->items; job->size + sizeof *next <= job->room;) {
        if (python_items_next(memory, &listing->threads, &item)) {
            *next++ = read_named(memory, item);
            job->size += sizeof *next;
        } else if (next_interpreter(memory, listing)) {
            listing->threads = active_threads(memory, listing->interpreter);
        } else {
            return;
        }
    }
}

/* Fills an array of any type, a batch at a time. */
#define LIST(all, function, layout, remote, runtime)                                   \
    do {                                                                               \
        enum { BATCH = 512 };                                                          \
        struct listing listing = {*(layout), .runtime = (runtime)};                    \
        while (!listing.is_done && arrlenu(all) < MOST_THREADS) {                      \
            size_t before = arrlenu(all);                                              \
            struct remote_job job = {&listing, sizeof listing, arraddnptr(all, BATCH), \
                                     .room = BATCH * sizeof *(all)};                   \
            listing.is_done = !remote_run(remote, function, &job) || listing.is_done;  \
            arrsetlen(all, before + job.size / sizeof *(all));                         \
        }                                                                              \
    } while (0)

struct python_state *python_threads_states(const struct python_layout *layout, struct remote remote,
                                           uint64_t runtime)
{
    struct python_state *states = NULL;
    LIST(states, list_states, layout, remote, runtime);
    return states;
}

struct python_named_thread *python_threads_named(const struct python_layout *layout,
                                                 struct remote remote, uint64_t runtime)
{
    struct python_named_thread *threads = NULL;
    LIST(threads, list_named, layout, remote, runtime);
    return threads;
}

static uint64_t after_flag(const struct python_layout *layout, uint64_t gil)
{
    return gil + (layout->is_free_threaded ? sizeof gil : 0);
}

bool python_threads_is_in_gil(const struct python_layout *layout, uint64_t gil, uint64_t futex)
{
    return gil && futex - gil < after_flag(layout, GIL_SIZE);
}

uint64_t python_threads_gil_holder(const struct python_layout *layout, struct remote remote,
                                   uint64_t gil)
{
    struct gil state;
    return remote_read_all(remote, after_flag(layout, gil), &state, sizeof state) &&
                   state.is_locked == 1
               ? state.last_holder
               : 0;
}
