#include "runtime/python/placement.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/scope.h"

static bool is_interpreter(const struct python_native_stack *native, size_t position)
{
    return native->code.regions[native->walk->frames[position].region].module ==
           native->interpreter;
}

static bool is_loop(const struct python_native_stack *native, size_t position)
{
    return native->walk->frames[position].address - native->loop_start < native->loop_size;
}

size_t python_placement_next_loop(const struct python_native_stack *native, size_t position)
{
    while (position < native->walk->depth && !is_loop(native, position))
        position++;
    return position;
}

/* 0 for the last frame, whose end is unknown. */
static uint64_t size_of(const struct walk *walk, size_t position)
{
    return position + 1 < walk->depth ? walk->frames[position + 1].sp - walk->frames[position].sp
                                      : 0;
}

static bool place_by_entries(const struct python_native_stack *native, struct python_copy copy,
                             struct language_frame *named)
{
    const struct walk *walk = native->walk;
    size_t position = 0, placed = 0;
    for (size_t i = 0; i < copy.count; i++) {
        if (copy.frames[i].code)
            continue;
        if (placed++ == i)
            continue; /* its call runs no frame yet */
        while (position < walk->depth &&
               (copy.frames[i].address - walk->frames[position].sp >= size_of(walk, position) ||
                !is_interpreter(native, position)))
            position++;
        if (position == walk->depth && walk->end == WALK_ROOT)
            return false;
        for (placed--; placed <= i; placed++)
            named[placed].position = position;
    }
    if (placed < copy.count && copy.end != PYTHON_TOO_DEEP)
        return false;
    position = python_placement_next_loop(native, position + (placed > 0));
    for (; placed < copy.count; placed++)
        named[placed].position = MIN(position, walk->depth);
    return true;
}

/* An array. The compiler may move the loop's rare paths out of its symbol's range, but their frames
 * still have its size. */
static size_t *find_loops(const struct python_native_stack *native, bool with_rare_paths)
{
    const struct walk *walk = native->walk;
    size_t *loops = NULL;
    uint64_t size = 0;
    for (size_t i = 1; with_rare_paths && i < walk->depth; i++)
        size = is_loop(native, i) ? MAX(size, size_of(walk, i)) : size;
    for (size_t i = 0; i < walk->depth; i++)
        if (is_loop(native, i) || (size && size_of(walk, i) == size && is_interpreter(native, i)))
            arrput(loops, i);
    return loops;
}

/* Pairs them from the leaf, since a cut walk lacks outer calls and a greenlet has too many. */
static bool place_by_count(const struct python_native_stack *native, struct python_copy copy,
                           bool is_partial, struct language_frame *named)
{
    const struct walk *walk = native->walk;
    SCOPED(array_free) size_t *loops = find_loops(native, false);
    if (arrlenu(loops) < copy.count) {
        arrfree(loops);
        loops = find_loops(native, true);
    }
    size_t count = arrlenu(loops), skipped = 0;
    bool is_whole = walk->end == WALK_ROOT;
    /* The innermost call may be just beginning or ending. */
    if (is_whole && count > copy.count && (is_partial || (count == copy.count + 1 && *loops <= 1)))
        skipped = count - copy.count;
    size_t outermost = walk->depth;
    if (is_whole && count)
        outermost = loops[count - 1];
    else if (is_whole)
        for (outermost = 0; outermost < walk->depth && !is_interpreter(native, outermost);)
            outermost++;
    for (size_t i = 0; i < copy.count; i++)
        named[i].position = skipped + i < count ? loops[skipped + i] : outermost;
    return !is_whole || outermost < walk->depth;
}

bool python_placement_find(const struct python_native_stack *native, int minor,
                           struct python_copy copy, bool is_partial, struct language_frame *named)
{
    return minor >= 11 ? place_by_entries(native, copy, named)
                       : place_by_count(native, copy, is_partial, named);
}
