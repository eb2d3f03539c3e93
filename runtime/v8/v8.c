#include "runtime/v8/v8.h"

#include "arch/elf_machine.h"
#include "arch/runtimes.h"
#include "base/array.h"
#include "profile/language.h"
#include "runtime/v8/functions.h"

struct v8 {
    struct address_space *space;
    int64_t checked_at; /* the address space's last change then */
    uint64_t mark;      /* the address of a constant, or 0 if there is no V8 */
    struct v8_layout layout;
    struct error problem;
    struct v8_functions functions;
    struct v8_call *calls;         /* array, reused */
    struct language_frame *frames; /* array: the last stack */
};

struct v8 *v8_create(struct address_space *space)
{
    struct v8 *v8 = NEW(struct v8);
    v8->space = space;
    v8->checked_at = -1;
    return v8;
}

static void forget(struct v8 *v8)
{
    v8_functions_clear(&v8->functions);
    arrfree(v8->calls);
    arrfree(v8->frames);
    *v8 = (struct v8){v8->space, .checked_at = v8->checked_at};
}

void v8_destroy(struct v8 *v8)
{
    forget(v8);
    free(v8);
}

const char *v8_problem(const struct v8 *v8)
{
    return *v8->problem.message ? v8->problem.message : NULL;
}

bool v8_detect(struct v8 *v8, pid_t tid)
{
    if (v8->checked_at == address_space_changed_at(v8->space))
        return v8->layout.major;
    v8->checked_at = address_space_changed_at(v8->space);
    const struct code_region *region =
        code_map_find_runtime(address_space_code(v8->space), SYMBOL_V8_FUNCTION_SHARED);
    uint64_t mark = code_region_symbol(region, SYMBOL_V8_FUNCTION_SHARED);
    if (mark == v8->mark)
        return v8->layout.major;
    forget(v8);
    if (region && !MACHINE_READS_V8)
        error_format(&v8->problem,
                     "stacktap cannot read JavaScript's frames on " MACHINE_NAME " yet");
    if (!region || v8_problem(v8) ||
        v8_layout_read(&v8->layout, address_space_remote(v8->space, tid), region, &v8->problem) ||
        v8_problem(v8))
        v8->mark = mark;
    else
        v8->checked_at = -1;
    return v8->layout.major;
}

/* What lies just under a frame pointer. */
struct frame_head {
    uint64_t function, context;
};

/* False if the frame is not there yet, or is of compiled C++, whose registers could pass for one.
 */
static bool read_head(const struct snapshot *snapshot, const struct walk *walk, size_t position,
                      struct frame_head *head)
{
    const struct walk_frame *frame = &walk->frames[position];
    uint64_t address = frame->fp - sizeof *head;
    return frame->fp && address >= frame->sp &&
           (position + 1 == walk->depth || frame[1].sp == frame->fp + (uint64_t)2 * WORD_SIZE) &&
           snapshot_read(snapshot, address, head, sizeof *head);
}

/* In Node 18, a regular expression's frame has its subject, and then an index into that. */
static const char *name_of_other_frame(const struct v8 *v8, struct frame_head head)
{
    bool is_regexp = v8->layout.regexp_frame ? head.context == (uint64_t)v8->layout.regexp_frame * 2
                                             : v8_is_object(head.context);
    return is_regexp                                             ? "[regexp]"
           : head.context == (uint64_t)v8->layout.wasm_frame * 2 ? "[wasm]"
                                                                 : NULL;
}

static int by_position(const void *left, const void *right)
{
    return COMPARE(((const struct language_frame *)left)->position,
                   ((const struct language_frame *)right)->position);
}

bool v8_resolve(struct v8 *v8, pid_t tid, const struct snapshot *snapshot, const struct walk *walk,
                struct language_stack *stack)
{
    array_clear(v8->calls);
    array_clear(v8->frames);
    for (size_t i = 0; i < walk->depth; i++) {
        struct frame_head head;
        if (!read_head(snapshot, walk, i, &head))
            continue;
        const char *other = name_of_other_frame(v8, head);
        if (v8_is_object(head.context) && v8_is_object(head.function) && head.function > UINT32_MAX)
            arrput(v8->calls, ((struct v8_call){head.context, head.function, .position = i}));
        else if (other && address_space_kind(v8->space, walk->frames[i].region) == CODE_JIT)
            arrput(v8->frames, ((struct language_frame){other, "", .position = i}));
    }
    if (arrlenu(v8->calls))
        v8_functions_name(&v8->functions,
                          (struct v8_memory){address_space_remote(v8->space, tid), &v8->layout},
                          v8->calls, arraddnptr(v8->frames, arrlenu(v8->calls)));
    size_t kept = 0;
    bool is_whole = true;
    array_each(frame, v8->frames) {
        is_whole &= frame->name != NULL;
        if (!frame->name)
            *frame = (struct language_frame){LANGUAGE_UNREAD_NAME, "", .position = frame->position};
        if (*frame->name)
            v8->frames[kept++] = *frame;
    }
    arrsetlen(v8->frames, kept);
    array_sort(v8->frames, by_position);
    *stack = (struct language_stack){CODE_JAVASCRIPT, v8->frames, .depth = arrlenu(v8->frames)};
    return is_whole;
}
