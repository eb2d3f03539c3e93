#include "inspect/core_snapshot.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/param.h>

#include "base/text.h"
#include "inspect/dump_frames.h"
#include "inspect/language_frames.h"
#include "inspect/runtime_locks.h"
#include "sampler/capture/stack_plan.h"
#include "sampler/naming.h"

enum { PAGE = 4096, FIRST_COPY = 16 << 10, COPY_GROWTH = 4, ROOT_FRAME_SIZE = 256 };

/* For all threads together, since a small file can give each the same deep stack. */
enum { MOST_KEPT = 512 << 20, MOST_FRAMES = 2 << 20 };
#define MOST_COPIED ((uint64_t)8 << 30)

/* The kernel's own results of an interrupted call: ERESTARTSYS to ERESTART_RESTARTBLOCK. */
enum { FIRST_RESTART = 512, LAST_RESTART = 516 };

struct stack_reader {
    struct unwinder *unwinder;
    struct runtime *runtime;
    struct code_map code;
    uint64_t kept, frames, copied;
};

static void copy_range(struct stack_reader *reader, struct remote remote,
                       struct snapshot_range *range, uint64_t start, size_t size)
{
    unsigned char *bytes = memory_resize((void *)range->bytes, size);
    *range = (struct snapshot_range){start, remote_read(remote, start, bytes, size), bytes};
    reader->copied += range->size;
}

static bool is_readable(struct remote remote, uint64_t address)
{
    char byte;
    return remote_read(remote, address, &byte, 1);
}

/* Lengthens the range that is below `address`, or else starts one: a handler may have run on
 * another stack, and after an overflow sp is outside any. False if nothing more can be had. */
static bool copy_more(struct stack_reader *reader, struct inspected_thread *thread,
                      uint64_t address)
{
    struct snapshot *snapshot = &thread->snapshot;
    uint64_t word, last_sp = thread->walk.frames[thread->walk.depth - 1].sp;
    if (!remote_read_all(thread->remote, address, &word, sizeof word))
        return false;
    for (size_t i = 0; i < snapshot->range_count; i++) {
        struct snapshot_range *range = &snapshot->ranges[i];
        uint64_t needed = address - range->start;
        if (last_sp - range->start > range->size || needed >= STACK_COPY_LIMIT - sizeof word)
            continue;
        copy_range(reader, thread->remote, range, range->start,
                   MIN(MAX(needed * COPY_GROWTH, FIRST_COPY), STACK_COPY_LIMIT));
        if (snapshot_read(snapshot, address, &word, sizeof word))
            return true;
    }
    if (snapshot->range_count == SNAPSHOT_MAX_RANGES)
        return false;
    uint64_t start = address / PAGE * PAGE;
    copy_range(reader, thread->remote, &snapshot->ranges[snapshot->range_count++],
               is_readable(thread->remote, start - PAGE) ? start - PAGE : start, FIRST_COPY);
    return snapshot_read(snapshot, address, &word, sizeof word);
}

/* A call through a bad pointer leaves a pc that is in no code. This puts it back in that call. */
static bool undo_bad_call(const struct stack_reader *reader, struct inspected_thread *thread)
{
    uint64_t *values = thread->snapshot.registers.values;
    uint64_t link = values[REGISTER_LINK];
    if (code_map_find(reader->code, values[REGISTER_PC]) ||
        !(HAS_LINK_REGISTER ||
          remote_read_all(thread->remote, values[REGISTER_SP], &link, sizeof link)) ||
        !code_map_find(reader->code, link - 1))
        return false;
    values[REGISTER_PC] = link - 1;
    values[REGISTER_SP] += CALL_PUSH_SIZE;
    return true;
}

static void trim_copy(struct stack_reader *reader, struct inspected_thread *thread)
{
    for (size_t i = 0; i < thread->snapshot.range_count; i++) {
        struct snapshot_range *range = &thread->snapshot.ranges[i];
        const struct walk *walk = &thread->walk;
        uint64_t root = walk->depth ? walk->frames[walk->depth - 1].sp - range->start : UINT64_MAX;
        if (walk->end == WALK_ROOT && thread->snapshot.range_count == 1 && root < range->size) {
            range->size = MIN(range->size, root + ROOT_FRAME_SIZE);
            range->bytes = memory_resize((void *)range->bytes, range->size);
        }
        reader->kept += MAX(range->size, (size_t)PAGE);
    }
}

static void add_goroutine(struct stack_reader *reader, struct inspected_thread *thread)
{
    struct go_system_stack system = {0};
    if (!go_system_stack_learn(&system, thread->remote, &thread->snapshot, &thread->walk))
        return;
    size_t count = thread->snapshot.range_count;
    unsigned char *bytes = memory_resize(NULL, GO_LARGEST_GOROUTINE_COPY);
    go_system_stack_copy(&system, thread->remote, &thread->snapshot, bytes,
                         GO_LARGEST_GOROUTINE_COPY);
    if (thread->snapshot.range_count == count)
        free(bytes);
    thread->walk =
        runtime_walk(reader->runtime, thread->entry->tid, reader->unwinder, &thread->snapshot);
}

static void read_stack(struct stack_reader *reader, struct inspected_thread *thread, bool is_jump)
{
    struct snapshot *snapshot = &thread->snapshot;
    bool is_in_caller = is_jump && undo_bad_call(reader, thread);
    uint64_t sp = snapshot->registers.values[REGISTER_SP];
    uint64_t pc = snapshot->registers.values[REGISTER_PC];
    copy_range(reader, thread->remote, &snapshot->ranges[snapshot->range_count++],
               is_readable(thread->remote, sp - RED_ZONE_SIZE) ? sp - RED_ZONE_SIZE : sp,
               FIRST_COPY);
    if (unwinder_wants_code(reader->unwinder, reader->code, pc))
        copy_range(reader, thread->remote, &snapshot->code, pc, SNAPSHOT_CODE_SIZE);
    do
        thread->walk =
            runtime_walk(reader->runtime, thread->entry->tid, reader->unwinder, snapshot);
    while (thread->walk.end == WALK_UNREADABLE && thread->walk.depth &&
           copy_more(reader, thread, thread->walk.missing_address));
    add_goroutine(reader, thread);

    struct walk_frame *frames = memory_allocate(thread->walk.depth + 1, sizeof *frames);
    memcpy(frames, thread->walk.frames, thread->walk.depth * sizeof *frames);
    frames[0].is_caller |= is_in_caller;
    thread->walk.frames = frames;
    reader->frames += thread->walk.depth;
    trim_copy(reader, thread);
}

static void read_language(struct stack_reader *reader, struct dump *dump,
                          struct inspected_thread *thread)
{
    pid_t tid = thread->entry->tid;
    runtime_prepare(reader->runtime, &thread->runtime, tid);
    struct python_plan plan = thread->runtime.python.plan;
    size_t room = plan.layout ? PYTHON_MOST_FRAMES : 0;
    SCOPED(pointer_free)
    struct python_frame *frames = memory_resize(NULL, (room + 1) * sizeof *frames);
    struct runtime_reading reading = {&thread->snapshot, &thread->walk,
                                      .python.copy =
                                          python_frames_copy(plan, thread->remote, frames, room)};
    struct language_stack stack;
    runtime_resolve(reader->runtime, &thread->runtime, tid, reading, &stack);
    language_frames_keep(dump, thread, &stack);
    reader->frames += MAX(reading.python.copy.count, stack.depth);
    if (system_call_may_be_futex(&thread->call))
        thread->runtime_wait =
            runtime_wait_of(reader->runtime, &thread->runtime, tid, thread->call.arguments[0]);
}

static bool has_room(const struct stack_reader *reader)
{
    return reader->kept < MOST_KEPT && reader->frames < MOST_FRAMES && reader->copied < MOST_COPIED;
}

/* Making the core woke every thread, so one was blocked if its call ended early. */
static bool was_blocked(struct remote remote, const struct stopped_registers *stopped)
{
    int64_t result = stopped->result;
    if (stopped->call.number < 0)
        return false;
    if (result == -EINTR || (result <= -FIRST_RESTART && result >= -LAST_RESTART))
        return true;
    return system_call_traits(stopped->call.number)->transfer == TRANSFER_OUT && result > 0 &&
           (uint64_t)result < system_call_transfer_size(remote, &stopped->call);
}

/* Only timed futex waits, poll() and sleeps go on as restart_syscall after a stop. Their arguments
 * are still in the registers, but may look alike, so the C library's names come first. */
static long original_call(const struct inspected_thread *thread)
{
    enum { FRAMES_SEARCHED = 4, CLOCK_ID_LIMIT = 16 };
    const uint64_t *arguments = thread->call.arguments;
    size_t searched = 0;
    array_each(frame, thread->entry->frames) {
        if (frame->is_inlined)
            continue;
        if (searched++ == FRAMES_SEARCHED ||
            strcmp(frame->module, thread->entry->frames->module) != 0)
            break;
        const char *name = frame->function + strspn(frame->function, "_");
        if (strcmp(name, "poll") == 0)
            return SYS_poll;
        if (strcmp(name, "clock_nanosleep") == 0 || strcmp(name, "nanosleep") == 0)
            return arguments[0] < CLOCK_ID_LIMIT ? SYS_clock_nanosleep : SYS_nanosleep;
    }
    uint32_t operation = (uint32_t)arguments[1], command = operation & FUTEX_CMD_MASK, word;
    bool is_futex = (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
                    is_readable(thread->remote, arguments[3]) &&
                    remote_read_all(thread->remote, arguments[0], &word, sizeof word) &&
                    word == (uint32_t)arguments[2];
    return is_futex ? SYS_futex : SYS_restart_syscall;
}

static void name_frames(struct dump *dump, struct inspected_process *process,
                        const struct debug_search *search)
{
    OWNED(stack_counts) *counts = stack_counts_create(1);
    array_each(thread, process->threads)
        stack_counts_count(counts,
                           (struct counted_time){stack_counts_add_walk(counts, process->space,
                                                                       &thread->walk, NULL, NULL),
                                                 {.tid = thread->entry->tid},
                                                 .ticks = 1,
                                                 .periods = 1});
    OWNED(profile) *profile = naming_name_counts(counts, search, NULL);
    SCOPED(dump_frames_close) struct dump_frames frames = dump_frames_open(dump, profile);
    array_each(thread, process->threads) {
        uint32_t stack = profile->samples[thread - process->threads].stack;
        thread->entry->frames = dump_frames_of_stack(&frames, stack, &thread->walk);
        thread->entry->walk_end = thread->walk.end;
    }
}

static struct inspected_process list_threads(struct dump *dump, const struct core_process *core)
{
    const struct core_notes *notes = &core->notes;
    SCOPED(pointer_free)
    char *command = text_clean_command(*notes->command ? notes->command : notes->name);
    arrput(dump->processes, ((struct dump_process){.pid = notes->pid,
                                                   .command = dump_text(dump, "%s", command),
                                                   .is_target = true,
                                                   .has_unread_threads = notes->is_partial}));
    struct inspected_process process = {dump->processes, .space = core->space,
                                        .runtime = runtime_create(core->space)};
    const char *name = dump_text(dump, "%s", notes->name); /* a core has no names of threads */
    array_each(saved, notes->threads) {
        struct inspected_thread thread = {.remote = address_space_remote(core->space, saved->tid),
                                          .snapshot.registers = saved->stopped.registers,
                                          .walk.end = WALK_NOT_CAPTURED,
                                          .call.number = NO_SYSTEM_CALL};
        bool is_blocked = was_blocked(thread.remote, &saved->stopped);
        if (is_blocked)
            thread.call = saved->stopped.call;
        arrput(process.threads, thread);
        arrput(process.entry->threads,
               ((struct dump_thread){saved->tid, name,
                                     .state = is_blocked ? DUMP_SLEEPING : DUMP_RUNNING}));
    }
    array_each(thread, process.threads)
        thread->entry = &process.entry->threads[thread - process.threads];
    return process;
}

struct inspected_process core_snapshot_take(struct dump *dump, struct core_process *core,
                                            const struct debug_search *search)
{
    struct inspected_process process = list_threads(dump, core);
    OWNED(unwinder) *unwinder = unwinder_create();
    unwinder_set_search(unwinder, search);
    struct stack_reader reader = {unwinder, process.runtime,
                                  .code = address_space_code(core->space)};
    array_each(thread, process.threads) {
        bool is_signalled = thread->entry->tid == dump->signal.tid;
        if (!is_signalled && !has_room(&reader)) {
            dump->core.is_partly_read = true;
        } else if (!core->notes.threads[thread - process.threads].stopped.is_foreign) {
            read_stack(&reader, thread, is_signalled && dump->signal.is_jump);
            read_language(&reader, dump, thread);
        }
    }
    SCOPED(array_free) struct inspected_thread **all = NULL;
    array_each(thread, process.threads)
        arrput(all, thread);
    runtime_locks_open(process.runtime, all);
    process.entry->is_collecting = runtime_is_collecting(process.runtime, process.entry->pid);
    name_frames(dump, &process, search);
    array_each(thread, process.threads)
        if (thread->call.number == SYS_restart_syscall)
            thread->call.number = original_call(thread);
    return process;
}

void core_snapshot_clear(struct inspected_process *process)
{
    array_each(thread, process->threads) {
        free((void *)thread->walk.frames);
        arrfree(thread->language);
        free((void *)thread->snapshot.code.bytes);
        for (size_t i = 0; i < thread->snapshot.range_count; i++)
            free((void *)thread->snapshot.ranges[i].bytes);
    }
    arrfree(process->threads);
    runtime_destroy(process->runtime);
}
