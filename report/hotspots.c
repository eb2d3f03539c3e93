#include "report/hotspots.h"

#include <string.h>

#include "base/array.h"

enum { NO_FRAME = -1 };

/* A language's function that is this near a wait says more than the wrappers between. */
enum { NEAR_FRAMES = 5 };

struct place {
    int64_t frame, caller;
};

/* Every wait in Java goes through the same few methods, so the program's own caller says more. */
static size_t past_java_library(const struct view *view, struct view_stack stack, size_t caller)
{
    for (size_t level = caller; level > 0; level--) {
        const struct view_frame *frame = view_frame_at(view, stack, level - 1);
        if (frame->kind != CODE_JAVA)
            break;
        if (!language_is_standard(CODE_JAVA, frame->name, NULL))
            return level;
    }
    return caller;
}

static struct place place_of_wait(const struct view *view, struct view_stack stack)
{
    size_t leaf = stack.depth - 1;
    while (leaf > 0 && view_frame_at(view, stack, leaf)->kind == CODE_KERNEL)
        leaf--;
    const struct view_frame *top = view_frame_at(view, stack, leaf);
    const struct profile_location *locations = view->profile->locations;
    size_t entry = leaf;
    while (top->kind == CODE_LIBRARY && entry > 0 &&
           view_frame_at(view, stack, entry - 1)->role == FRAME_CODE &&
           locations[view_frame_at(view, stack, entry - 1)->location].mapping ==
               locations[top->location].mapping)
        entry--;
    if (entry == 0)
        entry = leaf;      /* the whole thread is the library's own */
    size_t caller = entry; /* one past it */
    for (size_t level = entry; level > 0 && level + NEAR_FRAMES > entry; level--) {
        if (language_name(view_frame_at(view, stack, level - 1)->kind)) {
            caller = level;
            break;
        }
    }
    caller = past_java_library(view, stack, caller);
    bool has_caller = caller > 0 && view_frame_at(view, stack, caller - 1)->role == FRAME_CODE;
    return (struct place){view_entry_frame(stack.entries[entry]),
                          has_caller ? (int64_t)view_entry_frame(stack.entries[caller - 1])
                                     : NO_FRAME};
}

static int heaviest_first(const void *left, const void *right)
{
    const struct hotspot *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: strcmp(a->name, b->name);
}

struct hotspots hotspots_find(const struct view *view, enum thread_state state)
{
    struct hotspots found = {0};
    SCOPED(interner_clear) struct interner places = {0};
    for (size_t i = 0; i < arrlenu(view->profile->samples); i++) {
        const struct profile_sample *sample = &view->profile->samples[i];
        if (sample->labels.state != state)
            continue;
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        struct place place = {view_entry_frame(stack.entries[stack.depth - 1]), NO_FRAME};
        if (state == STATE_WAITING)
            place = place_of_wait(view, stack);
        uint32_t id = interner_add(&places, &place, sizeof place);
        if (id >= arrlenu(found.spots))
            arrput(found.spots,
                   ((struct hotspot){.name = view->frames[place.frame].name,
                                     .caller = place.caller == NO_FRAME
                                                   ? NULL
                                                   : view->frames[place.caller].name}));
        found.spots[id].weight += sample->weight;
        found.total += sample->weight;
    }
    array_sort(found.spots, heaviest_first);
    return found;
}
