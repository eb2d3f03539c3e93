/* Reads a real JVM and a real Node through memory that has seeded damage, stacks included. */
#include "base/array.h"
#include "runtime/runtime.h"
#include "target/live/task.h"
#include "tests/harness/damaged_memory.h"
#include "tests/harness/javas.h"
#include "tests/harness/require.h"
#include "tests/harness/soak.h"

struct scene {
    struct address_space *space;
    struct unwinder *unwinder;
    struct damaged_memory *memory;
    const pid_t *tids; /* array */
};

/* Gives how many frames of a language the thread had. With `skipped`, it is read as if interrupted
 * at that frame, which is how a running thread is seen. */
static size_t read_thread(struct scene scene, struct runtime *runtime, pid_t tid, size_t skipped)
{
    static unsigned char bytes[64 << 10];
    struct remote remote = address_space_remote(scene.space, tid);
    struct blocked_place place = {0};
    task_peek_activity(tid, &place);
    uint64_t sp = place.registers.values[REGISTER_SP];
    struct snapshot snapshot = {place.registers,
                                {{sp, remote_read(remote, sp, bytes, sizeof bytes), bytes}},
                                .range_count = 1};
    struct walk walk = runtime_walk(runtime, tid, scene.unwinder, &snapshot);
    unsigned char code[SNAPSHOT_CODE_SIZE];
    if (skipped && walk.depth) {
        struct walk_frame frame = walk.frames[skipped % walk.depth];
        for (unsigned number = 0; number < REGISTER_COUNT; number++)
            registers_set(&snapshot.registers, number,
                          frame.sp + (number + skipped) % 8 * WORD_SIZE);
        uint64_t pc = frame.address - skipped % 64;
        registers_set(&snapshot.registers, REGISTER_PC, pc);
        registers_set(&snapshot.registers, REGISTER_FP, frame.fp);
        snapshot.code =
            (struct snapshot_range){pc, remote_read(remote, pc, code, sizeof code), code};
        walk = runtime_walk(runtime, tid, scene.unwinder, &snapshot);
    }
    struct runtime_thread thread = {0};
    struct language_stack stack;
    runtime_resolve(runtime, &thread, tid, (struct runtime_reading){&snapshot, .walk = &walk},
                    &stack);
    for (size_t i = 0; i < stack.depth; i++)
        if (strlen(stack.frames[i].name) > 1024 || strlen(stack.frames[i].file) > 1024 ||
            stack.frames[i].position >= walk.depth)
            ck_abort_msg("frame %zu is out of bounds", i);
    struct runtime_wait wait = runtime_wait_of(runtime, &thread, tid, 0);
    runtime_holder(runtime, tid, &wait);
    ck_assert_int_lt(strlen(runtime_thread_name(runtime, &thread, tid) ?: ""),
                     LANGUAGE_LONGEST_THREAD_NAME);
    return stack.depth;
}

/* The layout is read first and undamaged, or else most rounds would end there. */
static size_t read_everything(struct scene scene, uint64_t seed, uint64_t one_word_in)
{
    OWNED(runtime) *runtime = runtime_create(scene.space);
    scene.memory->seed = seed;
    scene.memory->one_word_in = seed % 8 ? 0 : one_word_in;
    runtime_is_collecting(runtime, scene.tids[0]);
    scene.memory->one_word_in = one_word_in;
    scene.memory->bytes_read = 0;
    size_t frames = 0;
    array_each(tid, scene.tids)
        frames += read_thread(scene, runtime, *tid, seed % 3 == 1 ? seed + (size_t)*tid : 0);
    ck_assert_int_lt(scene.memory->bytes_read, 1L << 31);
    return frames;
}

TEST_EACH(damaged_structures_cost_frames_and_nothing_more, 2)
{
    require_tool(_i ? "node" : "java");
    pid_t pid =
        _i ? target_start(test_format("node %s shapes", test_source("tests/targets/scenes.js"))).pid
           : java_start("", "shapes-and-locks").pid;
    run_ok("sleep 0.2");
    SCOPED(array_free) pid_t *tids = proc_list_threads(pid);
    OWNED(module_set) *modules = module_set_create();
    OWNED(address_space) *live = address_space_create(modules, pid);
    address_space_refresh(live, pid);
    struct damaged_memory memory = damaged_memory_open(pid);
    OWNED(address_space) *space = damaged_memory_space(&memory, live);
    OWNED(unwinder) *unwinder = unwinder_create();
    struct scene scene = {space, unwinder, &memory, tids};
    size_t whole = read_everything(scene, 0, 0);
    ck_assert_uint_gt(whole, 60);

    int rounds = quick_or_soak(60, 10000), with_some = 0;
    for (int round = 0; round < rounds; round++) {
        size_t frames = read_everything(scene, (uint64_t)round, 16U << round % 7);
        with_some += frames > 0 && frames != whole;
    }
    ck_assert_int_gt(with_some, rounds / 10);
    close(memory.real.mem_fd);
}
