/* Reads a real interpreter through memory that has seeded damage. */
#include <sys/param.h>

#include "base/array.h"
#include "runtime/python/locks.h"
#include "runtime/python/python.h"
#include "target/live/task.h"
#include "tests/harness/damaged_memory.h"
#include "tests/harness/pythons.h"
#include "tests/harness/soak.h"

/* Gives how many threads had frames. */
static int read_everything(struct address_space *space, const pid_t *tids)
{
    static struct python_frame frames[PYTHON_MOST_FRAMES];
    OWNED(python) *python = python_create(space);
    int with_frames = 0;
    array_each(tid, tids) {
        struct remote remote = address_space_remote(space, *tid);
        struct python_thread thread = {0};
        python_prepare(python, &thread, *tid);
        struct python_reading reading = {
            .copy = python_frames_copy(thread.plan, remote, frames, COUNT_OF(frames))};
        struct language_stack stack;
        python_resolve(python, &thread, *tid, &(struct walk){.end = WALK_NO_RULE}, reading, &stack);
        for (size_t i = 0; i < stack.depth; i++)
            if (strlen(stack.frames[i].name) > 256 || strlen(stack.frames[i].file) > 1024 ||
                stack.frames[i].position)
                ck_abort_msg("frame %zu is out of bounds", i);
        with_frames += stack.depth > 0;
        ck_assert_int_lt(strlen(python_thread_name(python, &thread, *tid) ?: ""),
                         LANGUAGE_LONGEST_THREAD_NAME);
        struct blocked_place place = {0};
        task_peek_activity(*tid, &place);
        static unsigned char top[2048];
        uint64_t sp = place.registers.values[REGISTER_SP], futex = place.call.arguments[0];
        struct snapshot snapshot = {place.registers,
                                    {{sp, remote_read(remote, sp, top, sizeof top), top}},
                                    .range_count = 1};
        python_joined_thread(python, *tid, futex,
                             python_locks_find(thread.plan, remote, &snapshot, futex).parked);
        python_gil_holder(python, *tid, thread.plan.state);
    }
    return with_frames;
}

TEST(damaged_structures_cost_frames_and_nothing_more)
{
    pid_t pid = python_start("idle").pid;
    SCOPED(array_free) pid_t *tids = proc_list_threads(pid);
    OWNED(module_set) *modules = module_set_create();
    OWNED(address_space) *live = address_space_create(modules, pid);
    address_space_refresh(live, pid);
    struct damaged_memory memory = damaged_memory_open(pid);
    OWNED(address_space) *space = damaged_memory_space(&memory, live);
    ck_assert_int_eq(read_everything(space, tids), arrlen(tids));

    int rounds = quick_or_soak(300, 30000), with_some = 0;
    for (int round = 0; round < rounds; round++) {
        memory.seed = (uint64_t)round;
        memory.one_word_in = 16U << round % 7;
        memory.bytes_read = 0;
        int with_frames = read_everything(space, tids);
        with_some += with_frames > 0 && with_frames < arrlen(tids);
        ck_assert_int_lt(memory.bytes_read, 1L << 30);
    }
    ck_assert_int_gt(with_some, rounds / 10);
    close(memory.real.mem_fd);
}
