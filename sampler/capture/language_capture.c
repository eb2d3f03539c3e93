#include "sampler/capture/language_capture.h"

#include "base/array.h"

void language_capture_prepare(struct thread_capture *capture)
{
    if (capture->runtime)
        runtime_prepare(capture->runtime, &capture->language, capture->task.tid);
}

/* The reader has room for two copies. */
static struct python_copy copy_into(struct reader *reader, struct thread_capture *capture,
                                    size_t half)
{
    if (!language_capture_needs_copy(capture))
        return (struct python_copy){0};
    if (!reader->python_frames)
        reader->python_frames =
            memory_resize(NULL, sizeof *reader->python_frames * 2 * PYTHON_MOST_FRAMES);
    return python_frames_copy(capture->language.python.plan, thread_capture_remote(capture),
                              reader->python_frames + half * PYTHON_MOST_FRAMES,
                              PYTHON_MOST_FRAMES);
}

/* A call or a return during the copy leaves a chain that leads nowhere. */
static struct python_copy copy_running(struct reader *reader, struct thread_capture *capture,
                                       size_t half)
{
    struct python_copy copy = copy_into(reader, capture, half);
    for (int retakes = 0; copy.end == PYTHON_TORN && retakes < MOST_RETAKES; retakes++)
        copy = copy_into(reader, capture, half);
    return copy;
}

struct python_copy language_capture_copy(struct reader *reader, struct thread_capture *capture)
{
    return copy_into(reader, capture, 0);
}

enum language_outcome language_capture_resolve(struct reader *reader,
                                               struct thread_capture *capture,
                                               struct runtime_reading reading,
                                               struct language_stack *stack)
{
    *stack = (struct language_stack){0};
    if (!capture->runtime)
        return LANGUAGE_FINAL;
    enum language_outcome outcome =
        runtime_resolve(capture->runtime, &capture->language, capture->task.tid, reading, stack);
    struct capture_stats *stats = &reader->stats;
    stats->language_stacks += stack->depth > 0;
    stats->partial_language_stacks += stack->is_partial && reading.python.was_running;
    if (runtime_problem(capture->runtime) && !stats->unread_runtime) {
        stats->unread_runtime = capture->leader;
        snprintf(stats->runtime_problem, sizeof stats->runtime_problem, "%s",
                 runtime_problem(capture->runtime));
    }
    return outcome;
}

void language_capture_before_event(struct reader *reader, struct thread_capture *capture)
{
    struct python_copy copy = copy_running(reader, capture, 0);
    arrsetlen(capture->python_frames, copy.count);
    for (size_t i = 0; i < copy.count; i++)
        capture->python_frames[i] = copy.frames[i];
    capture->python_end = copy.end;
}

enum language_outcome language_capture_after_event(struct reader *reader,
                                                   struct thread_capture *capture,
                                                   struct runtime_reading reading,
                                                   struct language_stack *stack)
{
    struct python_copy before = {capture->python_end, capture->python_frames,
                                 arrlenu(capture->python_frames)};
    struct python_copy first = copy_running(reader, capture, 0),
                       second = copy_running(reader, capture, 1);
    struct python_copy common = python_frames_common(python_frames_common(first, second), before);
    bool is_partial =
        common.count < first.count || common.count < second.count || common.count < before.count;
    reading.python = (struct python_reading){common, true, is_partial};
    return language_capture_resolve(reader, capture, reading, stack);
}

void language_capture_forget(struct thread_capture *capture)
{
    arrfree(capture->python_frames);
    capture->python_end = PYTHON_NOT_COPIED;
}
