#include "sampler/capture/reader_state.h"

#include <sys/param.h>

#include "base/duration.h"

/* How old a thread's name may be at a fresh capture. A new thread is about to name itself. */
#define NAME_AGE (50 * MILLISECOND)
#define NAMING_TIME (100 * MILLISECOND)

/* At low rates that would mean a costly read of `stat` for every capture. */
enum { NAME_AGE_ROUNDS = 5 };
#define GREATEST_NAME_AGE (300 * MILLISECOND)

static void refresh_name(const struct reader *reader, struct thread_capture *capture)
{
    int64_t age = MIN(MAX(NAME_AGE, NAME_AGE_ROUNDS * reader->options.period), GREATEST_NAME_AGE);
    thread_capture_refresh(capture,
                           clock_now() - capture->first_seen_at < NAMING_TIME ? MILLISECOND : age);
}

void reader_state_deliver(struct reader *reader, struct thread_capture *capture,
                          struct reading reading)
{
    capture->retakes = 0;
    refresh_name(reader, capture);
    reader->options.deliver(reader->options.context, capture, &reading);
}

void reader_state_deliver_nothing(struct reader *reader, struct thread_capture *capture,
                                  bool is_answer)
{
    capture->mark = (struct run_mark){0};
    reader_state_deliver(reader, capture,
                         (struct reading){.walk.end = WALK_NOT_CAPTURED, .is_answer = is_answer});
}

/* JIT code is in no file. It outlasts a sample, so it is read after the release. */
static struct walk walk_with_code(struct reader *reader, struct thread_capture *capture,
                                  struct snapshot snapshot)
{
    struct code_map map = address_space_code(capture->space);
    uint64_t pc = snapshot.registers.values[REGISTER_PC];
    unsigned char code[SNAPSHOT_CODE_SIZE];
    if (unwinder_wants_code(reader->unwinder, map, pc))
        snapshot.code = (struct snapshot_range){
            pc, remote_read(thread_capture_remote(capture), pc, code, sizeof code), code};
    return capture->runtime
               ? runtime_walk(capture->runtime, capture->task.tid, reader->unwinder, &snapshot)
               : unwinder_walk(reader->unwinder, map, &snapshot);
}

bool reader_state_unwind(struct reader *reader, struct thread_capture *capture,
                         const struct snapshot *snapshot, const struct code_proof *proof,
                         struct walk *walk)
{
    struct address_space *space = capture->space;
    pid_t tid = capture->task.tid;
    *walk = walk_with_code(reader, capture, *snapshot);
    const struct module *failed = unwinder_failed_module(reader->unwinder);
    if (failed && !*reader->stats.unparsed_file)
        snprintf(reader->stats.unparsed_file, sizeof reader->stats.unparsed_file, "%s",
                 module_path(failed));
    if (!address_space_confirms(space, tid, walk, reader->round) &&
        address_space_refresh(space, tid))
        return false;
    if (walk->met_unknown_code && address_space_refresh_sparingly(space, tid))
        *walk = walk_with_code(reader, capture, *snapshot);
    if (!address_space_is_proven(space, walk, proof)) {
        address_space_refresh(space, tid);
        *walk = walk_with_code(reader, capture, *snapshot);
        if (!address_space_is_proven(space, walk, proof))
            return false;
    }
    if (go_system_stack_learn(&capture->plan.go, thread_capture_remote(capture), snapshot, walk))
        capture->plan.is_go_news = true;
    return true;
}

const struct kernel_stack *reader_state_name_kernel(const struct reader *reader,
                                                    const struct perf_sample *sample,
                                                    struct kernel_stack *stack)
{
    kernel_symbols_name(&reader->kernel_symbols, sample->kernel, sample->kernel_depth, stack);
    return stack->depth ? stack : NULL;
}

void reader_state_count_refusal(struct reader *reader, const struct thread_capture *capture)
{
    if (reader_state_spares(reader, capture))
        return;
    if (reader_state_fears_for_call(reader, capture))
        reader->stats.spared++;
    else if (reader->options.stop != STOP_NEVER &&
             !tracer_can_match_priority(reader->tracer, capture->stat.priority))
        reader->stats.outranked++;
    else if (address_space_allows_stops(capture->space) && !capture->lacks_ring)
        reader->stats.refused++;
}
