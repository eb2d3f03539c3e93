#include "sampler/capture/blocked.h"

#include <sys/param.h>

#include "base/blockage.h"
#include "sampler/capture/language_capture.h"

bool blocked_may_stop(const struct reader *reader, struct thread_capture *capture,
                      const struct system_call *call)
{
    if (!reader_state_may_stop(reader, capture) || capture->pending != PENDING_NOTHING ||
        !thread_capture_refresh(capture, 0))
        return false;
    return capture->stat.state == 'T' ||
           (capture->stat.state == 'S' && !reader->options.never_stops_sleepers &&
            system_call_survives_stop(capture->task.tid, call));
}

/* The same sp, pc and stack bytes mean the same callers, and so the same frame pointer. Without
 * this, a thread would be stopped again at every look, since a stop makes it run. */
static uint64_t place_of(const struct snapshot *snapshot, size_t size)
{
    const struct snapshot_range *stack = &snapshot->ranges[0];
    return hash_pair(hash_pair(stack->start, snapshot->registers.values[REGISTER_PC]),
                     hash_bytes(stack->bytes, MIN(size, stack->size)));
}

/* Only bytes up to the root count, since the next copy may be shorter than this one. */
void blocked_remember(struct thread_capture *capture, const struct snapshot *snapshot,
                      const struct walk *walk, struct run_mark mark)
{
    const struct snapshot_range *stack = &snapshot->ranges[0];
    uint64_t top = walk->depth ? walk->frames[walk->depth - 1].sp : stack->start;
    capture->known_size = MIN(top - stack->start, stack->size);
    capture->known_place = place_of(snapshot, capture->known_size);
    capture->known_registers = snapshot->registers;
    capture->known_arrivals = mark.arrivals;
}

static bool recall_registers(const struct thread_capture *capture, struct snapshot *snapshot,
                             struct run_mark mark, bool lacks_link)
{
    /* Only a register may tell which stack it came from, or who called a leaf. Then it may have run
     * only to block again. */
    if ((capture->plan.has_other_stacks || lacks_link) &&
        mark.arrivals > capture->known_arrivals + 1)
        return false;
    const uint64_t *known = capture->known_registers.values, *shown = snapshot->registers.values;
    if (capture->known_place != place_of(snapshot, capture->known_size) ||
        known[REGISTER_SP] != shown[REGISTER_SP] || known[REGISTER_PC] != shown[REGISTER_PC])
        return false;
    snapshot->registers = capture->known_registers;
    return true;
}

enum attempt blocked_read(struct reader *reader, struct thread_capture *capture,
                          const struct blocked_place *place, struct run_mark *mark)
{
    struct snapshot snapshot = {.registers = place->registers};
    uint64_t failures = blockage_failures();
    struct remote remote = thread_capture_remote(capture);
    struct stack_guide guide = {&reader->unwinder, capture->space, false};
    stack_plan_copy(&capture->plan, guide, remote, &snapshot, reader->buffer, STACK_COPY_LIMIT);
    if (capture->plan.has_other_stacks && recall_registers(capture, &snapshot, *mark, false))
        stack_plan_copy(&capture->plan, guide, remote, &snapshot, reader->buffer, STACK_COPY_LIMIT);
    struct code_proof proof = code_proof_take(address_space_plan_proof(capture->space), remote);
    struct python_copy frames = language_capture_copy(reader, capture);
    struct kernel_stack kernel;
    if (reader->options.kernel)
        kernel_stack_read(&kernel, &capture->task);
    uint64_t arrivals = mark->arrivals;
    if (!task_read_mark(&capture->task, mark))
        return ATTEMPT_AGAIN;
    stop_policy_note_call(capture, &place->call, *mark);
    if (mark->arrivals != arrivals)
        return ATTEMPT_AGAIN;

    struct walk walk;
    if (!reader_state_unwind(reader, capture, &snapshot, &proof, &walk) ||
        (walk.lacks_register && recall_registers(capture, &snapshot, *mark, walk.lacks_link) &&
         !reader_state_unwind(reader, capture, &snapshot, &proof, &walk)))
        return ATTEMPT_AGAIN;
    /* Such a stack is read again at each visit, until it can be had whole. */
    bool is_provisional = walk.end != WALK_ROOT && failures != blockage_failures();
    /* A dump wants the call of a stopped thread, which only its registers may tell. */
    walk.lacks_register |=
        machine_stop_rewind && !reader->options.period && capture->stat.state == 'T';
    /* After a short wait, it might be in a fragile call again by the time that it is stopped. */
    is_provisional |= walk.lacks_register && reader_state_fears_for_call(reader, capture) &&
                      !run_mark_unchanged(capture->seen, *mark);
    walk.lacks_register &= !is_provisional;
    if ((walk.end == WALK_ROOT || failures == blockage_failures()) &&
        stack_plan_learn(&capture->plan, &snapshot, &walk) && reader_state_may_retake(capture))
        return ATTEMPT_AGAIN;
    if (walk.lacks_register && capture->asked_registers && capture->pending == PENDING_STOP)
        return ATTEMPT_AWAITS_STOP;
    if (walk.lacks_register && blocked_may_stop(reader, capture, &place->call)) {
        capture->asked_registers = true;
        return ATTEMPT_NEEDS_STOP;
    }
    if (walk.end != WALK_ROOT && !thread_capture_refresh(capture, 0))
        return ATTEMPT_AGAIN; /* a thread that is exiting has no stack */
    struct language_stack language;
    enum language_outcome outcome = language_capture_resolve(
        reader, capture, (struct runtime_reading){&snapshot, &walk, .python.copy = frames},
        &language);
    if (outcome == LANGUAGE_AGAIN && reader_state_may_retake(capture))
        return ATTEMPT_AGAIN;
    is_provisional |= outcome != LANGUAGE_FINAL;

    capture->mark = is_provisional ? (struct run_mark){0} : *mark;
    capture->was_blocked = true;
    reader->stats.blocked++;
    reader_state_deliver(reader, capture,
                         (struct reading){walk, &snapshot, &place->call, false,
                                          reader->options.kernel ? &kernel : NULL, false,
                                          language});
    return ATTEMPT_DONE;
}
