#include "runtime/python/frames.h"

#include <sys/param.h>

#include "runtime/python/objects.h"

/* From 3.12, a frame that the C stack or a later kind of owner has is an entry. */
enum { OWNED_BY_GENERATOR = 1, OWNED_BY_C_STACK = 3 };

/* In 3.14, the low bits of a frame's code say how it is counted. */
#define WITHOUT_TAG (~UINT64_C(7))

struct cursor {
    struct python_layout layout;
    uint64_t state, ident; /* the state is 0 once it has been read */
    uint64_t frame, cframe;
    enum python_copy_end end; /* PYTHON_TOO_DEEP while there is more */
};

static enum python_copy_end start(struct python_memory memory, struct cursor *cursor)
{
    uint64_t state = cursor->state;
    cursor->state = 0;
    if (python_field(memory, state, PY_STATE_IDENT) != cursor->ident)
        return PYTHON_NOT_COPIED;
    cursor->frame = python_field(memory, state, PY_STATE_FRAME);
    if (cursor->layout.minor == 11 || cursor->layout.minor == 12) {
        cursor->cframe = cursor->frame;
        cursor->frame = python_field(memory, cursor->cframe, PY_CFRAME_FRAME);
    }
    return cursor->frame ? PYTHON_TOO_DEEP : PYTHON_WHOLE;
}

static uint64_t instruction_of(struct python_memory memory, uint64_t frame)
{
    const struct python_layout *layout = memory.layout;
    if (layout->minor >= 11)
        return python_field(memory, frame, PY_FRAME_INSTRUCTION);
    int32_t last = (int32_t)python_number(memory, frame + layout->at[PY_FRAME_INSTRUCTION], 4);
    return (uint64_t)((int64_t)last * (layout->minor == 10 ? 2 : 1));
}

/* Adds one frame, and in 3.11 perhaps its entry. */
static enum python_copy_end step(struct python_memory memory, struct cursor *cursor,
                                 struct python_frame **next)
{
    const struct python_layout *layout = memory.layout;
    struct python_frame frame = {.address = cursor->frame};
    if (!remote_read_all(memory.remote, frame.address + layout->at[PY_FRAME_PREVIOUS],
                         &cursor->frame, sizeof cursor->frame))
        return PYTHON_TORN;
    uint64_t owner = layout->minor >= 11
                         ? python_number(memory, frame.address + layout->at[PY_FRAME_OWNER], 1)
                         : 0;
    if (owner < OWNED_BY_C_STACK) {
        frame.code = python_field(memory, frame.address, PY_FRAME_CODE) & WITHOUT_TAG;
        frame.instruction = instruction_of(memory, frame.address);
        if (layout->at[PY_FRAME_COPY])
            frame.copy = python_number(memory, frame.address + layout->at[PY_FRAME_COPY], 4);
        if (!frame.code)
            return PYTHON_TORN;
    }
    *(*next)++ = frame;
    if (layout->minor == 11 &&
        python_number(memory, frame.address + layout->at[PY_FRAME_IS_ENTRY], 1)) {
        uint64_t outer = python_field(memory, cursor->cframe, PY_CFRAME_PREVIOUS);
        /* A call that has only just begun may still show the frame of an earlier one, such as a
         * generator's that has no caller now. And a generator that an exception is thrown through
         * is in the chain, with its flag from when it last ran. */
        if (cursor->frame == python_field(memory, outer, PY_CFRAME_FRAME) ||
            (!cursor->frame && owner != OWNED_BY_GENERATOR)) {
            *(*next)++ = (struct python_frame){.address = cursor->cframe};
            cursor->cframe = outer;
        } else if (owner != OWNED_BY_GENERATOR) {
            return PYTHON_TORN;
        }
    }
    return cursor->frame ? PYTHON_TOO_DEEP : PYTHON_WHOLE;
}

static void copy_some(struct remote remote, struct remote_job *job)
{
    struct cursor *cursor = job->head;
    struct python_memory memory = {remote, &cursor->layout};
    struct python_frame *first = job->items, *next = first;
    if (cursor->state)
        cursor->end = start(memory, cursor);
    /* A loop in the chain is noticed within twice its length, so that it holds no thread long. */
    uint64_t seen = 0;
    for (size_t steps = 1;
         cursor->end == PYTHON_TOO_DEEP && (size_t)(next - first) + 2 <= job->room / sizeof *next;
         steps++) {
        seen = powerof2(steps) ? cursor->frame : seen;
        cursor->end = step(memory, cursor, &next);
        if (cursor->frame == seen)
            cursor->end = PYTHON_TORN;
    }
    job->size = (size_t)(next - first) * sizeof *next;
}

struct python_copy python_frames_copy(struct python_plan plan, struct remote remote,
                                      struct python_frame *frames, size_t room)
{
    struct python_copy copy = {.frames = frames};
    if (!plan.layout)
        return copy;
    struct cursor cursor = {*plan.layout, plan.state, plan.ident, .end = PYTHON_TOO_DEEP};
    room = MIN(room, (size_t)PYTHON_MOST_FRAMES);
    while (cursor.end == PYTHON_TOO_DEEP && room - copy.count >= 2) {
        struct remote_job job = {&cursor, sizeof cursor, frames + copy.count,
                                 .room = (room - copy.count) * sizeof *frames};
        if (!remote_run(remote, copy_some, &job))
            cursor.end = PYTHON_TORN;
        copy.count += job.size / sizeof *frames;
    }
    copy.end = cursor.end;
    return copy;
}

struct python_copy python_frames_common(struct python_copy copy, struct python_copy other)
{
    if (copy.end != PYTHON_WHOLE || other.end != PYTHON_WHOLE)
        return (struct python_copy){copy.end == PYTHON_NOT_COPIED ? copy.end : PYTHON_TORN, NULL,
                                    0};
    size_t kept = 0;
    for (bool has_moved = false; !has_moved && kept < MIN(copy.count, other.count); kept++) {
        const struct python_frame *one = &copy.frames[copy.count - 1 - kept],
                                  *two = &other.frames[other.count - 1 - kept];
        if (one->address != two->address || one->code != two->code)
            break;
        has_moved = one->instruction != two->instruction;
    }
    return (struct python_copy){PYTHON_WHOLE, copy.frames + copy.count - kept, kept};
}
