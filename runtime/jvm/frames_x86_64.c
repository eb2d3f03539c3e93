/* A compiled frame has a fixed size, and keeps its caller's rbp below the return address. An
 * interpreted one hangs from rbp. Those rules are exact at a call.
 *
 * An interrupted thread may be building a frame, or in a stub that has none. There the few places
 * that can hold the return address are tried. One counts if the callers that follow from it are all
 * at calls; if two do, the stack is cut rather than guessed. */
#include "runtime/jvm/frames.h"

#include "arch/instruction.h"
#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "unwind/inferred_rule.h"

/* Of an interpreted frame, in words from rbp. Before JDK 9 the last two are one nearer. */
enum {
    CALLER_SP_SLOT = -1,
    LAST_SP_SLOT = -2,
    METHOD_SLOT = -3,
    BYTECODE_SLOT = -8,
    LOWEST_SLOT = -9
};

/* In the interpreter, this has the address of the bytecode, and during a call the caller's sp. */
enum { BYTECODE_REGISTER = REGISTER_R13 };

enum { LARGEST_FRAME = 1 << 20, CHECKED_CALLERS = 6, SCANNED_WORDS = 160 };

struct frame {
    uint64_t pc, sp, fp; /* `fp` is 0 if it is unknown */
};

struct step {
    struct jvm_frames *frames;
    const struct snapshot *snapshot;
    uint64_t missing; /* the last address that was wanted but not copied, or 0 */
    struct frame from, caller;
};

static uint64_t word_at(struct step *step, uint64_t address)
{
    uint64_t word = 0;
    if (!snapshot_read(step->snapshot, address, &word, sizeof word))
        step->missing = address;
    return word;
}

static uint64_t slot(uint64_t fp, int64_t words)
{
    return fp + (uint64_t)(words * WORD_SIZE);
}

static const struct jvm_blob *blob_at(struct step *step, uint64_t address)
{
    return jvm_blobs_find(step->frames->blobs, step->frames->memory, address);
}

static bool is_just_above(uint64_t address, uint64_t sp)
{
    return address % WORD_SIZE == 0 && address - sp < LARGEST_FRAME;
}

/* NULL unless `fp` points to a whole interpreted frame. */
static const struct jvm_method *interpreted_method(struct step *step, struct frame frame,
                                                   uint32_t *index)
{
    struct jvm_frames *frames = step->frames;
    int shift = frames->memory.layout->release < 9;
    /* A method handle drops an argument, so the return address may lie at the caller's sp. */
    if (!is_just_above(slot(frame.fp, LOWEST_SLOT + shift), frame.sp) ||
        !is_just_above(word_at(step, slot(frame.fp, CALLER_SP_SLOT)), slot(frame.fp, 1)))
        return NULL;
    const struct jvm_method *method = jvm_methods_presume(
        frames->methods, frames->memory, word_at(step, slot(frame.fp, METHOD_SLOT)),
        frames->blobs->now - JVM_CONFIRMATION_AGE);
    if (!method)
        return NULL;
    /* It is 0 in a native method, and in JDK 8 an index during a collection. */
    uint64_t bytecode = word_at(step, slot(frame.fp, BYTECODE_SLOT + shift));
    uint64_t offset = bytecode <= method->code_size ? bytecode : bytecode - method->code;
    *index = (uint32_t)offset;
    return offset <= method->code_size ? method : NULL;
}

static struct frame frame_at_cfa(struct step *step, uint64_t cfa)
{
    return (struct frame){word_at(step, slot(cfa, -1)), cfa, word_at(step, slot(cfa, -2))};
}

/* A frame that has been deoptimised returns to a handler among its blob's stubs. */
static uint64_t original_pc(struct step *step, const struct jvm_blob *blob, struct frame frame)
{
    bool is_exact;
    jvm_blob_scope_at(blob, frame.pc, &is_exact);
    return !is_exact && frame.pc >= blob->stubs && blob->original_pc < blob->frame_size
               ? word_at(step, frame.sp + blob->original_pc)
               : frame.pc;
}

static bool is_java(const struct jvm_blob *blob)
{
    return blob->kind != BLOB_STUB && (blob->kind != BLOB_NATIVE_WRAPPER || blob->frame_size);
}

/* Whether a Java method can return to this frame. A stub can be called from anywhere. */
static bool is_at_call(struct step *step, const struct jvm_blob *blob, struct frame frame)
{
    bool is_exact = false;
    if (blob->kind == BLOB_COMPILED)
        jvm_blob_scope_at(blob, original_pc(step, blob, frame), &is_exact);
    return (is_exact && frame.sp % CALL_ALIGNMENT == 0) || blob->kind == BLOB_INTERPRETER ||
           blob->kind == BLOB_NATIVE_WRAPPER || frame.pc == blob->entry_return;
}

/* Its pc is 0 if the frame does not keep to its blob's rule. */
static struct frame caller_by_rule(struct step *step, const struct jvm_blob *blob,
                                   struct frame frame)
{
    uint32_t index;
    if (blob->kind == BLOB_INTERPRETER && interpreted_method(step, frame, &index)) {
        struct frame caller = frame_at_cfa(step, slot(frame.fp, 2));
        caller.sp = word_at(step, slot(frame.fp, CALLER_SP_SLOT));
        return caller;
    }
    if (frame.pc == blob->entry_return && is_just_above(frame.fp, frame.sp))
        return frame_at_cfa(step, slot(frame.fp, 2));
    return blob->frame_size ? frame_at_cfa(step, frame.sp + blob->frame_size) : (struct frame){0};
}

/* Takes `caller` as the step's result, if the frames that follow from it are sound. */
static bool accept(struct step *step, struct frame caller, bool is_callee_java)
{
    struct frame frame = caller;
    if (!is_just_above(caller.sp, step->from.sp))
        return false;
    for (int checked = 0; checked < CHECKED_CALLERS; checked++) {
        const struct jvm_blob *blob = blob_at(step, frame.pc - 1);
        if (!blob || ((is_callee_java || (blob->kind == BLOB_STUB && !blob->frame_size)) &&
                      !is_at_call(step, blob, frame))) {
            /* A virtual thread's frames, and a call from C, end at stubs with no rule. */
            if (blob && blob->kind == BLOB_STUB && checked > 0 && is_callee_java)
                break;
            return false;
        }
        is_callee_java = is_java(blob);
        bool is_entry = frame.pc == blob->entry_return;
        frame = caller_by_rule(step, blob, frame);
        if (is_entry && frame.pc)
            break;
    }
    step->caller = caller;
    return true;
}

/* With the return address so many bytes above sp. */
static bool try_depth(struct step *step, uint64_t depth, bool is_java_frame)
{
    struct frame caller = {word_at(step, step->from.sp + depth), step->from.sp + depth + WORD_SIZE,
                           step->from.fp};
    return (depth && accept(step, frame_at_cfa(step, caller.sp), is_java_frame)) ||
           accept(step, caller, is_java_frame);
}

static bool scan_from(struct step *step, uint64_t depth, bool is_java_frame)
{
    for (uint64_t i = 0; i < SCANNED_WORDS; i++)
        if (try_depth(step, depth + i * WORD_SIZE, is_java_frame))
            return true;
    return false;
}

/* rbp may be an interpreted frame's from far up the stack, so that one must be calling from here.
 * From JDK 22 it keeps its sp as a number of words from rbp. */
static bool calls_from(struct step *step, struct frame caller)
{
    enum { MOST_PADDING = 3 * WORD_SIZE };
    const struct jvm_blob *blob = blob_at(step, caller.pc - 1);
    if (!blob || blob->kind != BLOB_INTERPRETER)
        return blob;
    uint64_t last_sp = word_at(step, slot(caller.fp, LAST_SP_SLOT));
    return ((int64_t)last_sp < 0 ? slot(caller.fp, (int64_t)last_sp) : last_sp) - caller.sp <=
           MOST_PADDING;
}

/* Between compiled and interpreted code, the return address and the caller's sp pass through
 * registers while the arguments are moved. Gives how many guesses are sound, up to two. */
static int count_passages(struct step *step, const struct registers *registers)
{
    enum { LARGEST_EXTENSION = 4096 };
    const uint64_t *values = registers->values, sp = step->from.sp, fp = step->from.fp;
    uint64_t top = word_at(step, sp), kept = values[BYTECODE_REGISTER];
    const struct frame guesses[] = {
        {top, slot(sp, 1), fp},
        {top, kept, fp},
        {kept - sp <= LARGEST_EXTENSION ? word_at(step, kept) : 0, slot(kept, 1), fp},
        {values[REGISTER_RAX], sp, fp},
        {values[REGISTER_RAX], kept, fp},
        {word_at(step, slot(sp, 1)), kept, top},
        {top, values[REGISTER_RBX], fp},
        {kept, values[REGISTER_RBX], fp},
    };
    struct frame found = {0};
    for (size_t i = 0; i < COUNT_OF(guesses); i++) {
        const struct frame guess = guesses[i];
        if (guess.sp - sp > LARGEST_EXTENSION || !calls_from(step, guess) ||
            !accept(step, guess, true))
            continue;
        const struct jvm_blob *blob = blob_at(step, guess.pc - 1);
        bool is_interpreted = !blob || blob->kind == BLOB_INTERPRETER;
        /* Only the registers of a call from compiled code can be told from old values. */
        if (is_interpreted && guess.sp > slot(sp, 1))
            continue;
        if (found.pc && (found.pc != guess.pc || (found.sp != guess.sp && !is_interpreted)))
            return 2;
        found = guess;
    }
    step->caller = found;
    return found.pc != 0;
}

static bool step_in_interpreter(struct step *step, const struct jvm_blob *blob,
                                const struct registers *registers)
{
    struct frame from = step->from;
    uint32_t index;
    const struct jvm_method *method = interpreted_method(step, from, &index);
    /* A frame that makes no call is the innermost. */
    if (method && (registers->values[BYTECODE_REGISTER] - method->code < method->code_size ||
                   !word_at(step, slot(from.fp, LAST_SP_SLOT))))
        return accept(step, caller_by_rule(step, blob, from), true);
    /* The frame is still being filled. */
    if (!method && from.fp - from.sp < (uint64_t)-LOWEST_SLOT * WORD_SIZE) {
        struct frame caller = frame_at_cfa(step, slot(from.fp, 2));
        caller.sp = from.fp == from.sp ? registers->values[BYTECODE_REGISTER]
                                       : word_at(step, slot(from.fp, CALLER_SP_SLOT));
        if (accept(step, caller, true))
            return true;
    }
    int passages = count_passages(step, registers);
    return passages ? passages == 1 : accept(step, caller_by_rule(step, blob, from), true);
}

/* How far above sp an interrupted frame has its return address, by the instructions to come. */
static uint64_t depth_by_code(const struct step *step, const struct jvm_blob *blob)
{
    const struct snapshot_range *code = &step->snapshot->code;
    uint64_t pc = step->from.pc, whole = blob->frame_size - WORD_SIZE, depth = whole;
    bool is_prologue = pc < blob->frame_complete;
    for (size_t done = 0; code->start == pc && done < code->size;) {
        struct instruction next = instruction_decode(code->bytes + done, code->size - done);
        if (!next.length || (is_prologue && pc + done >= blob->frame_complete))
            break;
        done += next.length;
        bool jumps_out =
            next.kind == INSTRUCTION_JUMP &&
            pc + done + (uint64_t)next.operand - blob->start >= blob->end - blob->start;
        if (next.kind == INSTRUCTION_RETURN || (jumps_out && done == next.length))
            return 0;
        if (is_prologue)
            depth += next.kind == INSTRUCTION_MOVE_SP ? (uint64_t)next.operand : 0;
        else if (next.kind == INSTRUCTION_LEAVE_FRAME && blob->kind == BLOB_COMPILED)
            return WORD_SIZE;
        else if (jumps_out)
            return 0;
        else if (next.kind != INSTRUCTION_OTHER && next.kind != INSTRUCTION_BRANCH)
            break;
    }
    return depth <= whole ? depth : 0;
}

static bool try_frame_pointer(struct step *step)
{
    uint32_t index;
    return is_just_above(step->from.fp, step->from.sp) &&
           !interpreted_method(step, step->from, &index) &&
           accept(step, frame_at_cfa(step, slot(step->from.fp, 2)), false);
}

static bool is_in_own_stubs(const struct jvm_blob *blob, uint64_t pc)
{
    return blob->kind == BLOB_COMPILED && pc >= blob->stubs;
}

static bool step_in_sized_frame(struct step *step, const struct jvm_blob *blob, bool is_interrupted)
{
    uint64_t whole = blob->frame_size - WORD_SIZE;
    uint64_t depth = !is_interrupted                        ? whole
                     : is_in_own_stubs(blob, step->from.pc) ? 0
                                                            : depth_by_code(step, blob);
    /* In a prologue, rbp is still the caller's, and its slot may hold an old value. */
    bool is_unsaved = is_interrupted && step->from.pc < blob->frame_complete &&
                      step->from.fp != step->from.sp + depth - WORD_SIZE;
    struct frame caller = frame_at_cfa(step, step->from.sp + depth + WORD_SIZE);
    caller.fp = is_unsaved || !depth ? step->from.fp : caller.fp;
    return accept(step, caller, is_java(blob)) ||
           (blob->kind != BLOB_COMPILED && try_frame_pointer(step)) ||
           (!is_interrupted && scan_from(step, whole, is_java(blob)));
}

static bool step_in_stub(struct step *step, const struct jvm_blob *blob,
                         const struct frame_state *state)
{
    /* Those that stand between a call and its method. */
    bool is_passage = blob->kind == BLOB_NATIVE_WRAPPER || strstr(blob->name, "vtable") ||
                      strstr(blob->name, "adapters") || strstr(blob->name, "InlineCache");
    if (is_passage && state->interrupted && strstr(blob->name, "I2C"))
        return count_passages(step, &state->registers) == 1;
    if (is_passage && state->interrupted)
        return try_depth(step, 0, true);
    /* An adapter that calls the JVM has kept its sp in a register. */
    if (is_passage)
        return registers_has(&state->registers, BYTECODE_REGISTER) &&
               try_depth(step, state->registers.values[BYTECODE_REGISTER] - step->from.sp, true);
    const struct snapshot_range *code = &step->snapshot->code;
    struct unwind_rule rule = state->interrupted && code->start == step->from.pc
                                  ? inferred_rule_with_frame_pointer(code->bytes, code->size)
                                  : (struct unwind_rule){.kind = RULE_NONE};
    if (rule.kind == RULE_COMPACT && rule.cfa_register == REGISTER_SP &&
        try_depth(step, (uint64_t)rule.cfa_offset - WORD_SIZE, false))
        return true;
    return try_frame_pointer(step) ||
           (state->interrupted ? try_depth(step, 0, false) : scan_from(step, 0, false));
}

/* Whether C calls it, so that the rules for C's frames apply. */
static bool is_entry(const struct jvm_blob *blob, uint64_t pc)
{
    enum { ENTRY_LENGTH = 192 }; /* on each side of its call */
    return pc + ENTRY_LENGTH - blob->entry_return < (uint64_t)2 * ENTRY_LENGTH ||
           strcasestr(blob->name, "upcall") || strstr(blob->name, "flush_icache");
}

/* The common case, which needs no check of further callers. */
static bool step_by_rule(struct step *step, const struct jvm_blob *blob)
{
    step->caller = caller_by_rule(step, blob, step->from);
    const struct jvm_blob *next = blob_at(step, step->caller.pc - 1);
    if (!next)
        return step->from.pc == blob->entry_return && step->caller.pc;
    return is_java(blob) && (next->kind == BLOB_STUB || is_at_call(step, next, step->caller));
}

enum walk_end jvm_frames_step(struct generated_code *stepper, const struct snapshot *snapshot,
                              struct frame_state *state, uint64_t *missing_address)
{
    struct registers *registers = &state->registers;
    const uint64_t *values = registers->values;
    bool has_fp = registers_has(registers, REGISTER_FP);
    struct step step = {
        (struct jvm_frames *)stepper, snapshot,
        .from = {values[REGISTER_PC], values[REGISTER_SP], has_fp ? values[REGISTER_FP] : 0}};
    const struct jvm_blob *blob = blob_at(&step, step.from.pc - !state->interrupted);
    if (!blob || (step.from.pc != blob->entry_return && is_entry(blob, step.from.pc)))
        return WALK_NO_RULE;
    if (!has_fp && !blob->frame_size)
        return WALK_UNKNOWN_REGISTER;
    bool is_done =
        (!state->interrupted || step.from.pc == blob->entry_return) && step_by_rule(&step, blob);
    if (!is_done && !step.missing)
        is_done = blob->kind == BLOB_INTERPRETER
                      ? state->interrupted && step_in_interpreter(&step, blob, registers)
                  : blob->frame_size ? step_in_sized_frame(&step, blob, state->interrupted)
                                     : step_in_stub(&step, blob, state);
    if (!is_done || (step.caller.sp <= step.from.sp && !state->interrupted)) {
        *missing_address = step.missing;
        return step.missing ? WALK_UNREADABLE : WALK_BAD_FRAME;
    }
    *state = (struct frame_state){0};
    registers_set(registers, REGISTER_PC, step.caller.pc);
    registers_set(registers, REGISTER_SP, step.caller.sp);
    registers_set(registers, REGISTER_FP, step.caller.fp);
    return GENERATED_STEPPED;
}

static bool add_call(const struct jvm_frames *frames, const struct jvm_method *method,
                     int64_t index, size_t position, struct language_frame **named)
{
    unsigned release = frames->memory.layout->release;
    if (method)
        arrput(*named, ((struct language_frame){
                           method->name, method->file,
                           index < 0 ? 0 : jvm_method_line(method, release, (uint32_t)index),
                           jvm_method_line(method, release, 0), position}));
    return method;
}

static const struct jvm_method *method_of(struct jvm_frames *frames, const struct jvm_blob *blob,
                                          uint64_t address)
{
    return jvm_methods_find(frames->methods, frames->memory, address, blob->read_at);
}

static bool name_compiled(struct jvm_frames *frames, const struct jvm_blob *blob, uint32_t offset,
                          size_t position, struct language_frame **named)
{
    enum { MOST_INLINED = 256 };
    if (!offset)
        return add_call(frames, method_of(frames, blob, blob->method), -1, position, named);
    struct jvm_scope scope;
    for (int depth = 0; offset; offset = scope.caller, depth++)
        if (depth == MOST_INLINED ||
            !jvm_blob_read_scope(blob, frames->memory.layout->release, offset, &scope) ||
            !add_call(frames, method_of(frames, blob, scope.method), scope.index, position, named))
            return false;
    return true;
}

/* An interrupted one may belong to no method yet, and rbp then shows some caller's frame. */
static bool name_interpreted(struct step *step, const struct walk *walk, size_t position,
                             struct language_frame **named)
{
    const struct walk_frame *frame = &walk->frames[position];
    uint32_t index = 0;
    const struct jvm_method *method = interpreted_method(step, step->from, &index);
    if (!frame->is_caller && (!method || position + 1 == walk->depth ||
                              frame[1].sp != word_at(step, slot(step->from.fp, CALLER_SP_SLOT))))
        return true;
    uint64_t bytecode = step->snapshot->registers.values[BYTECODE_REGISTER];
    if (position == 0 && bytecode - method->code < method->code_size)
        index = (uint32_t)(bytecode - method->code);
    return add_call(step->frames, method, index, position, named);
}

/* The leaf is shown, for its time. One that Java returns to hides a virtual thread's outer frames,
 * which are on the heap. */
static bool name_stub(struct step *step, const struct jvm_blob *blob, size_t position,
                      struct language_frame **named)
{
    if (position == 0 && blob->kind == BLOB_STUB) {
        char name[sizeof blob->name + 2];
        snprintf(name, sizeof name, "[%s]", blob->name);
        arrput(*named, ((struct language_frame){interner_keep(&step->frames->methods->texts, name),
                                                "", .position = 0}));
    }
    bool is_after_java =
        arrlenu(*named) && arrlast(*named).position + 1 == position && *arrlast(*named).name != '[';
    return !is_after_java || blob->frame_size || is_entry(blob, step->from.pc) ||
           !text_starts_with(blob->name, "StubRoutines");
}

static struct step step_at(struct jvm_frames *frames, const struct snapshot *snapshot,
                           const struct walk_frame *frame)
{
    return (struct step){frames, snapshot,
                         .from = {frame->address + frame->is_caller, frame->sp, frame->fp}};
}

bool jvm_frames_is_native(struct jvm_frames *frames, const struct snapshot *snapshot,
                          const struct walk *walk, size_t position)
{
    struct step step = step_at(frames, snapshot, &walk->frames[position]);
    const struct jvm_blob *blob = blob_at(&step, walk->frames[position].address);
    uint32_t index;
    const struct jvm_method *method = blob && blob->kind == BLOB_INTERPRETER
                                          ? interpreted_method(&step, step.from, &index)
                                          : NULL;
    return method ? !method->code_size : blob && blob->kind == BLOB_NATIVE_WRAPPER;
}

bool jvm_frames_name(struct jvm_frames *frames, const struct snapshot *snapshot,
                     const struct walk *walk, size_t position, struct language_frame **named)
{
    const struct walk_frame *frame = &walk->frames[position];
    struct step step = step_at(frames, snapshot, frame);
    const struct jvm_blob *blob = blob_at(&step, frame->address);
    if (!blob || (!frame->is_caller && is_in_own_stubs(blob, frame->address)))
        return true;
    if (!is_java(blob))
        return name_stub(&step, blob, position, named);
    if (blob->kind == BLOB_INTERPRETER)
        return name_interpreted(&step, walk, position, named);
    bool is_exact, has_scope = blob->kind == BLOB_COMPILED && step.from.pc >= blob->frame_complete;
    uint64_t pc =
        frame->is_caller && has_scope ? original_pc(&step, blob, step.from) : step.from.pc;
    return name_compiled(frames, blob, has_scope ? jvm_blob_scope_at(blob, pc, &is_exact) : 0,
                         position, named);
}
