#include "runtime/python/python.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "profile/language.h"
#include "runtime/pacing.h"
#include "runtime/python/code_cache.h"
#include "runtime/python/placement.h"
#include "target/live/namespace.h"

/* A list that was costly to read is not read again for this many times as long. */
enum { STATES_REST = 10, NAMES_REST = 100 };

/* A thread can be renamed. */
#define NAME_AGE (2 * SECOND)

struct python {
    struct address_space *space;
    int64_t checked_at;                /* the address space's last change then */
    struct python_native_stack native; /* with no interpreter if there is none */
    uint64_t runtime;
    struct python_layout layout; /* of version 0 if it is unknown */
    int64_t found_at;
    struct error problem;

    struct python_state *states;       /* array, by tid */
    struct python_named_thread *named; /* array, by ident */
    struct pacing states_pacing, named_pacing;
    struct python_code_cache codes;
    struct language_frame *frames; /* array: the last stack */
};

struct python *python_create(struct address_space *space)
{
    struct python *python = NEW(struct python);
    python->space = space;
    python->checked_at = -1;
    return python;
}

/* Its address and its layout's stay good, since plans refer to them. */
static void forget(struct python *python)
{
    arrfree(python->states);
    arrfree(python->named);
    arrfree(python->frames);
    python_code_cache_clear(&python->codes);
    *python = (struct python){python->space, python->checked_at, .found_at = clock_now()};
}

void python_destroy(struct python *python)
{
    forget(python);
    free(python);
}

const char *python_problem(const struct python *python)
{
    return *python->problem.message ? python->problem.message : NULL;
}

/* Py_Version came with 3.11. Before, each version is known by a function that came with it. */
static uint32_t read_version(const struct code_region *region, struct remote remote)
{
    uint32_t version = 0;
    if (code_region_symbol(region, SYMBOL_PYTHON_VERSION)) {
        remote_read(remote, code_region_symbol(region, SYMBOL_PYTHON_VERSION), &version,
                    sizeof version);
        return version;
    }
    return code_region_symbol(region, SYMBOL_PYTHON_3_10)  ? 0x030a00f0
           : code_region_symbol(region, SYMBOL_PYTHON_3_9) ? 0x030900f0
           : code_region_symbol(region, SYMBOL_PYTHON_3_8) ? 0x030800f0
                                                           : 0;
}

/* Whether there is a Python that can be read. */
static bool detect(struct python *python, pid_t tid)
{
    if (python->checked_at == address_space_changed_at(python->space))
        return python->layout.minor;
    python->checked_at = address_space_changed_at(python->space);
    const struct code_region *region =
        code_map_find_runtime(address_space_code(python->space), SYMBOL_PYTHON_EVALUATE);
    uint64_t runtime = code_region_symbol(region, SYMBOL_PYTHON_RUNTIME);
    if (python->layout.minor && region && region->module == python->native.interpreter &&
        runtime == python->runtime)
        return true;
    forget(python);
    if (!region)
        return false;
    struct remote remote = address_space_remote(python->space, tid);
    uint64_t failures = blockage_failures();
    struct python_layout layout;
    if (!python_layout_read(&layout, remote, runtime, read_version(region, remote),
                            &python->problem)) {
        if (failures != blockage_failures()) {
            *python->problem.message = '\0';
            python->checked_at = -1;
        }
        return false;
    }
    python->layout = layout;
    python->runtime = runtime;
    python->native = (struct python_native_stack){
        .interpreter = region->module,
        .loop_start = code_region_symbol(region, SYMBOL_PYTHON_LOOP),
        .loop_size = module_runtime_symbol(region->module, SYMBOL_PYTHON_LOOP).size};
    return true;
}

/* Of a thread's states, the newest interpreter's with frames comes first. */
static int by_tid(const void *left, const void *right)
{
    const struct python_state *a = left, *b = right;
    int order = COMPARE(a->tid, b->tid) ?: COMPARE(b->has_frames, a->has_frames);
    return order ?: COMPARE(a->interpreter, b->interpreter);
}

static bool list_states(struct python *python, pid_t tid)
{
    if (!pacing_begin(&python->states_pacing))
        return false;
    arrfree(python->states);
    python->states = python_threads_states(
        &python->layout, address_space_remote(python->space, tid), python->runtime);
    array_sort(python->states, by_tid);
    pacing_end(&python->states_pacing, STATES_REST);
    return true;
}

static int compare_with_state(const void *tid, const void *state)
{
    return COMPARE(*(const pid_t *)tid, ((const struct python_state *)state)->tid);
}

static void find_state(const struct python *python, struct python_thread *thread, pid_t tid)
{
    if (!thread->inner_tid)
        thread->inner_tid =
            address_space_remote(python->space, tid).source ? tid : namespace_inner_tid(tid);
    const struct python_state *state =
        array_find(python->states, &thread->inner_tid, compare_with_state);
    while (state && state > python->states && state[-1].tid == state->tid)
        state--;
    thread->plan = state ? (struct python_plan){&python->layout, state->address, state->ident}
                         : (struct python_plan){0};
    thread->is_nested = state && state < &arrlast(python->states) && state[1].tid == state->tid &&
                        state[1].has_frames;
    thread->found_at = python->states_pacing.began_at;
}

void python_prepare(struct python *python, struct python_thread *thread, pid_t tid)
{
    if (!detect(python, tid)) {
        thread->plan = (struct python_plan){0};
    } else if (thread->found_at < python->found_at) {
        find_state(python, thread, tid);
        if (!thread->plan.layout && list_states(python, tid))
            find_state(python, thread, tid);
    }
}

static enum language_outcome seek_state(struct python *python, struct python_thread *thread,
                                        pid_t tid)
{
    struct python_plan before = thread->plan;
    bool is_fresh = list_states(python, tid);
    find_state(python, thread, tid);
    if (thread->plan.layout &&
        (thread->plan.state != before.state || thread->plan.ident != before.ident))
        return LANGUAGE_AGAIN;
    return is_fresh ? LANGUAGE_FINAL : LANGUAGE_LATER;
}

/* Leaves in `frames` those that are shown, after a free place for the mark. */
static bool name_frames(struct python *python, pid_t tid, struct python_reading reading)
{
    struct python_copy copy = reading.copy;
    arrsetlen(python->frames, 1 + copy.count);
    struct language_frame *named = python->frames + 1;
    bool is_sound = (copy.end == PYTHON_WHOLE || copy.end == PYTHON_TOO_DEEP) &&
                    python_code_cache_name(&python->codes, &python->layout,
                                           address_space_remote(python->space, tid), copy, named) &&
                    python_placement_find(&python->native, python->layout.minor, copy,
                                          reading.is_partial, named);
    size_t shown = 0;
    for (size_t i = 0; is_sound && i < copy.count; i++)
        if (named[i].name)
            named[shown++] = named[i];
    arrsetlen(python->frames, 1 + shown);
    return is_sound;
}

static struct language_frame unread_calls(size_t position)
{
    return (struct language_frame){LANGUAGE_UNREAD_NAME, "", .position = position};
}

/* For a thread that is in the evaluation loop, but gave no frames. */
static enum language_outcome explain_lack(struct python *python, struct python_thread *thread,
                                          pid_t tid, struct python_copy copy, bool was_blocked)
{
    if (was_blocked || !remote_is_readable(address_space_remote(python->space, tid)))
        return LANGUAGE_LATER;
    bool may_be_elsewhere =
        copy.end == PYTHON_NOT_COPIED || (copy.end == PYTHON_WHOLE && !copy.count);
    return may_be_elsewhere ? seek_state(python, thread, tid) : LANGUAGE_FINAL;
}

enum language_outcome python_resolve(struct python *python, struct python_thread *thread, pid_t tid,
                                     const struct walk *walk, struct python_reading reading,
                                     struct language_stack *stack)
{
    *stack = (struct language_stack){.kind = CODE_PYTHON};
    if (!detect(python, tid))
        return LANGUAGE_FINAL;
    struct python_native_stack *native = &python->native;
    native->walk = walk;
    native->code = address_space_code(python->space);
    uint64_t failures = blockage_failures();
    bool is_sound = name_frames(python, tid, reading);
    size_t depth = arrlenu(python->frames) - 1;
    size_t loop = python_placement_next_loop(native, 0);
    if (!depth && loop == walk->depth)
        return LANGUAGE_FINAL;

    size_t loops = 0, outermost = loop;
    for (size_t next = loop; next < walk->depth; loops++)
        next = python_placement_next_loop(native, (outermost = next) + 1);
    size_t position = depth ? python->frames[1].position : outermost;
    /* The thread may have entered another interpreter. */
    bool has_spare_loop = python->layout.minor >= 11 ? loop < position : loops > depth;
    enum language_outcome outcome = LANGUAGE_FINAL;
    if (!depth)
        outcome = explain_lack(python, thread, tid, reading.copy, failures != blockage_failures());
    else if (has_spare_loop)
        outcome = seek_state(python, thread, tid);

    if (outcome == LANGUAGE_AGAIN)
        arrsetlen(python->frames, 1);
    else if (depth && thread->is_nested && outermost < walk->depth &&
             arrlast(python->frames).position < outermost)
        arrput(python->frames, unread_calls(outermost));
    python->frames[0] = unread_calls(position);
    stack->is_partial = !depth || outcome == LANGUAGE_AGAIN || reading.is_partial ||
                        (reading.was_running && loop < position);
    stack->is_cut = is_sound && reading.copy.end == PYTHON_TOO_DEEP;
    stack->frames = python->frames + !stack->is_partial;
    stack->depth = arrlenu(python->frames) - !stack->is_partial;
    return outcome;
}

static int by_ident(const void *left, const void *right)
{
    return COMPARE(((const struct python_named_thread *)left)->ident,
                   ((const struct python_named_thread *)right)->ident);
}

static void list_named(struct python *python, pid_t tid)
{
    if (!pacing_begin(&python->named_pacing))
        return;
    arrfree(python->named);
    python->named = python_threads_named(&python->layout, address_space_remote(python->space, tid),
                                         python->runtime);
    array_sort(python->named, by_ident);
    pacing_end(&python->named_pacing, NAMES_REST);
}

/* A new thread may have the ident of one that has ended, so an earlier list does not count. */
static const char *listed_name(const struct python *python, const struct python_thread *thread)
{
    const struct python_named_thread *named = array_find(
        python->named, &(struct python_named_thread){.ident = thread->plan.ident}, by_ident);
    return named && *named->name && python->named_pacing.began_at >= thread->found_at ? named->name
                                                                                      : NULL;
}

const char *python_thread_name(struct python *python, const struct python_thread *thread, pid_t tid)
{
    /* It enters the list soon after it starts. One that C code started never does. */
    enum { STARTING_TIME = 200 * MILLISECOND };
    if (!thread->plan.layout)
        return NULL;
    int64_t read_at = python->named_pacing.began_at;
    if (clock_now() - read_at > NAME_AGE ||
        (!listed_name(python, thread) && read_at < thread->found_at + STARTING_TIME))
        list_named(python, tid);
    return listed_name(python, thread);
}

uint64_t python_gil_at(const struct python *python, uint64_t futex)
{
    enum { MOST_COMPARED = 64 }; /* nearly always, all have the same */
    for (size_t i = 0; i < MIN(arrlenu(python->states), (size_t)MOST_COMPARED); i++)
        if (python_threads_is_in_gil(&python->layout, python->states[i].gil, futex))
            return python->states[i].gil;
    return 0;
}

static pid_t tid_of(const struct python *python, uint64_t address, uint64_t ident)
{
    array_each(state, python->states)
        if (state->ident == ident && (!address || state->address == address))
            return state->tid;
    return 0;
}

pid_t python_gil_holder(struct python *python, pid_t tid, uint64_t gil)
{
    struct remote remote = address_space_remote(python->space, tid);
    uint64_t ident, holder = python_threads_gil_holder(&python->layout, remote, gil);
    if (!holder ||
        !remote_read_all(remote, holder + python->layout.at[PY_STATE_IDENT], &ident, sizeof ident))
        return 0;
    if (!tid_of(python, holder, ident))
        list_states(python, tid);
    return tid_of(python, holder, ident);
}

pid_t python_joined_thread(struct python *python, pid_t tid, uint64_t semaphore, uint64_t parked)
{
    enum { HANDLE_SIZE = 64 };
    if (!python->named_pacing.began_at)
        list_named(python, tid);
    array_each(named, python->named)
        if (named->end && (python->layout.minor >= 13 ? parked - named->end < HANDLE_SIZE
                                                      : semaphore == named->end))
            return tid_of(python, 0, named->ident);
    return 0;
}
