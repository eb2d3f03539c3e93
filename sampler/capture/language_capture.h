/* Gets the frames of a thread's language, beside its native stack.
 *
 * A thread that is blocked or stopped is copied exactly. A perf event holds only the native stack,
 * and Python keeps its frames elsewhere. So they are copied before the event and twice after it,
 * while the thread runs on. Only the outer frames that did not change are kept, and a mark stands
 * for the rest. */
#pragma once

#include "sampler/capture/reader_state.h"

/* Before any read of the thread. */
void language_capture_prepare(struct thread_capture *capture);

static inline bool language_capture_needs_copy(const struct thread_capture *capture)
{
    return capture->language.python.plan.layout;
}

/* Of a thread that is blocked. It lasts until the next copy. */
struct python_copy language_capture_copy(struct reader *reader, struct thread_capture *capture);

/* Both fill `stack`, which lasts until the next call for the process. */
enum language_outcome language_capture_resolve(struct reader *reader,
                                               struct thread_capture *capture,
                                               struct runtime_reading reading,
                                               struct language_stack *stack);
enum language_outcome language_capture_after_event(struct reader *reader,
                                                   struct thread_capture *capture,
                                                   struct runtime_reading reading,
                                                   struct language_stack *stack);

void language_capture_before_event(struct reader *reader, struct thread_capture *capture);
void language_capture_forget(struct thread_capture *capture);
