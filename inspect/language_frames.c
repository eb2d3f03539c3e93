#include "inspect/language_frames.h"

#include "base/array.h"
#include "base/text.h"
#include "inspect/idle_runtime.h"

void language_frames_keep(struct dump *dump, struct inspected_thread *thread,
                          const struct language_stack *stack)
{
    array_clear(thread->language);
    for (size_t i = 0; i < stack->depth; i++) {
        const struct language_frame *frame = &stack->frames[i];
        struct dump_frame shown = {dump_text(dump, "%s", frame->name), language_module(stack->kind),
                                   *frame->file ? dump_text(dump, "%s", frame->file) : NULL,
                                   frame->line, .kind = stack->kind};
        arrput(thread->language, ((struct placed_frame){shown, frame->position}));
    }
    thread->is_language_cut = stack->is_cut;
}

/* The innermost of asyncio's own frames tells whether it is running a task or waiting for one. */
static bool is_in_event_loop_task(const struct inspected_thread *thread)
{
    array_each(placed, thread->language) {
        const char *file = placed->frame.file ? strstr(placed->frame.file, "/asyncio/") : NULL;
        const char *dot = strrchr(placed->frame.function, '.');
        const char *name = dot ? dot + 1 : placed->frame.function;
        if (file && strcmp(name, "_run_once") == 0)
            return false;
        if (file && strcmp(file, "/asyncio/events.py") == 0 && strcmp(name, "_run") == 0)
            return true;
    }
    return false;
}

/* Node's main thread waits for events with no JavaScript on its stack. V8 waits on futexes for its
 * own helpers, and only briefly. */
static bool is_in_node_callback(const struct inspected_thread *thread, pid_t pid)
{
    const struct dump_thread *entry = thread->entry;
    if (entry->tid != pid || !thread->language || thread->language->frame.kind != CODE_JAVASCRIPT)
        return false;
    bool is_programs_wait = !system_call_may_be_futex(&thread->call);
    array_each(frame, entry->frames)
        is_programs_wait |= strstr(frame->function, "FutexEmulation::Wait") != NULL;
    return is_programs_wait && thread->call.number != NO_SYSTEM_CALL;
}

struct merger {
    enum frames_choice choice;
    enum code_kind language;
    const char *interpreter;   /* its module, or NULL */
    bool keeps_all;            /* for now */
    struct dump_frame *merged; /* array */
};

/* `frames` is one native frame with the calls inlined into it. */
static void add_native(struct merger *merger, struct dump_frame *frames, size_t count,
                       bool runs_language)
{
    const struct dump_frame *outer = &frames[count - 1];
    struct native_code code = {outer->module, outer->function, outer->is_unnamed,
                               merger->interpreter &&
                                   strcmp(outer->module, merger->interpreter) == 0};
    bool is_plumbing = runs_language || language_is_plumbing(merger->language, code);
    for (size_t i = 0; i < count; i++) {
        if (merger->keeps_all ||
            language_shows(merger->choice, is_plumbing ? SORT_PLUMBING : SORT_NATIVE))
            arrput(merger->merged, frames[i]);
        else
            arrfree(frames[i].arguments);
    }
}

static const char *interpreter_of(const struct inspected_thread *thread)
{
    size_t position = 0;
    array_each(frame, thread->entry->frames)
        if (frame->kind != CODE_KERNEL && !frame->is_inlined &&
            position++ == thread->language->position)
            return frame->module;
    return NULL;
}

/* A crash shows the very function that it was in, so nothing inside the language's last frame goes.
 */
static void merge(const struct inspected_thread *thread, enum frames_choice choice,
                  struct dump_signal *crash)
{
    struct dump_thread *entry = thread->entry;
    struct merger merger = {choice, thread->language->frame.kind, interpreter_of(thread),
                            .keeps_all = crash != NULL};
    size_t position = 0, next = 0, first = 0, count = arrlenu(entry->frames);
    size_t handler_frames = crash ? crash->handler_frames : 0;
    for (size_t i = 0; i <= count; i++) {
        if (i < count && entry->frames[i].is_inlined)
            continue;
        bool is_kernel = i < count && entry->frames[i].kind == CODE_KERNEL;
        if (crash && handler_frames && first == handler_frames)
            crash->handler_frames = arrlenu(merger.merged);
        size_t placed = next;
        for (; !is_kernel && next < arrlenu(thread->language) &&
               (i == count || thread->language[next].position <= position);
             next++) {
            arrput(merger.merged, thread->language[next].frame);
            merger.keeps_all = false;
        }
        if (i < count)
            add_native(&merger, entry->frames + first, i + 1 - first, next > placed);
        position += !is_kernel;
        first = i + 1;
    }
    arrfree(entry->frames);
    entry->frames = merger.merged;
    if (thread->is_language_cut)
        entry->walk_end = WALK_TOO_DEEP;
}

void language_frames_merge(struct dump *dump, const struct inspected_process *process,
                           enum frames_choice choice, const struct warner *warner)
{
    if (runtime_problem(process->runtime))
        warner_say(warner, "process %d has only native frames: %s", process->entry->pid,
                   runtime_problem(process->runtime));
    array_each(thread, process->threads) {
        struct dump_thread *entry = thread->entry;
        const char *name = runtime_thread_name(process->runtime, &thread->runtime, entry->tid);
        entry->runtime_name = name ? dump_text(dump, "%s", name) : NULL;
        entry->is_runtime_idle = idle_runtime_has(thread);
        entry->blocks_event_loop =
            (is_in_event_loop_task(thread) || is_in_node_callback(thread, process->entry->pid)) &&
            entry->wait.kind != WAIT_GIL &&
            (entry->state == DUMP_SLEEPING || entry->state == DUMP_UNINTERRUPTIBLE);
        if (thread->language && choice != FRAMES_NATIVE)
            merge(thread, choice, entry->tid == dump->signal.tid ? &dump->signal : NULL);
    }
}
