/* The parts of the capture engine, on this process's own memory and on a child's threads. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "sampler/capture/perf_event.h"
#include "sampler/capture/reader.h"
#include "sampler/capture/tracer.h"
#include "tests/harness/recording.h"

static const struct {
    const char *release;
    bool is_dangerous;
} kernels[] = {
    {"6.16.0", true},
    {"6.17.6-300.fc43.x86_64", true},
    {"6.16-amd64", true},
    {"6.17-rc7", true},
    {"6.15.4-200.fc42.x86_64", false},
    {"6.18.0", false},
    {"6.1.16", false},
    {"5.16.0", false},
    {"6.170.1", false},
    {"", false},
};

TEST_EACH(perf_events_are_avoided_on_kernels_that_they_can_hang, COUNT_OF(kernels))
{
    ck_assert_int_eq(perf_event_is_dangerous_on(kernels[_i].release), kernels[_i].is_dangerous);
}

enum { STACK_SIZE = 4 << 20, FRAME_SIZE = 512, MOST_COPIES = 5 };

/* The top of a new stack, with a page that cannot be read at either end. */
static uint64_t new_stack(void)
{
    size_t page = (size_t)getpagesize();
    char *low = mmap(NULL, STACK_SIZE + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(low != MAP_FAILED && mprotect(low + page, STACK_SIZE, PROT_READ | PROT_WRITE) == 0);
    return (uintptr_t)low + page + STACK_SIZE;
}

static struct walk walk_over(uint64_t sp, uint64_t root, const struct snapshot *snapshot)
{
    static struct walk_frame frames[2 * STACK_SIZE / FRAME_SIZE];
    struct walk walk = {.frames = frames, .end = WALK_ROOT};
    for (uint64_t word; sp < root && walk.end == WALK_ROOT; sp += FRAME_SIZE) {
        frames[walk.depth++].sp = sp;
        walk.missing_address = sp + FRAME_SIZE - sizeof word;
        if (sp + FRAME_SIZE < root &&
            !snapshot_read(snapshot, walk.missing_address, &word, sizeof word))
            walk.end = WALK_UNREADABLE;
    }
    return walk;
}

struct outcome {
    int copies;
    size_t bytes; /* of the last copy */
    bool is_whole;
};

static struct outcome capture_depth(struct stack_plan *plan, uint64_t root, size_t depth)
{
    static unsigned char buffer[2 * STACK_SIZE];
    struct snapshot snapshot = {0};
    registers_set(&snapshot.registers, REGISTER_SP, root - depth);
    for (int copies = 1;; copies++) {
        ck_assert_int_le(copies, MOST_COPIES);
        size_t bytes =
            stack_plan_copy(plan, (struct stack_guide){0}, (struct remote){getpid(), .mem_fd = -1},
                            &snapshot, buffer, sizeof buffer);
        struct walk walk = walk_over(root - depth, root, &snapshot);
        if (!stack_plan_learn(plan, &snapshot, &walk))
            return (struct outcome){copies, bytes, walk.end == WALK_ROOT};
    }
}

TEST(plan_copies_only_the_used_stack_and_follows_its_growth)
{
    struct stack_plan plan = {0};
    uint64_t root = new_stack() - (1 << 20);
    ck_assert(capture_depth(&plan, root, 4096).is_whole);
    for (size_t depth = 1024; depth <= 2 << 20; depth *= 2) {
        struct outcome outcome = capture_depth(&plan, root, depth);
        ck_assert(outcome.is_whole);
        ck_assert_int_eq(outcome.copies, 1);
        ck_assert_uint_le(outcome.bytes, depth + FRAME_SIZE);
    }
}

TEST(plan_reaches_the_root_of_a_stack_that_is_full_at_first_sight)
{
    struct stack_plan plan = {0};
    uint64_t root = new_stack();
    ck_assert(capture_depth(&plan, root, STACK_SIZE).is_whole);
    ck_assert_int_eq(capture_depth(&plan, root, STACK_SIZE).copies, 1);
}

TEST(plan_serves_coroutines_on_several_stacks)
{
    struct stack_plan plan = {0};
    uint64_t roots[] = {new_stack(), new_stack(), new_stack()};
    for (size_t i = 0; i < 3 * COUNT_OF(roots); i++)
        ck_assert(capture_depth(&plan, roots[i % COUNT_OF(roots)], 100 << 10).is_whole);
}

TEST(plan_gives_up_on_a_stack_that_runs_into_unmapped_memory)
{
    struct stack_plan plan = {0};
    ck_assert(!capture_depth(&plan, new_stack() + 2048, 8192).is_whole);
}

TEST(threads_held_together_are_all_stopped_before_any_is_released)
{
    pid_t pid = target_start("busy_threads 4").pid;
    SCOPED(array_free) pid_t *tids = proc_list(AT_FDCWD, test_format("/proc/%d/task", pid));
    struct tracer *tracer = tracer_create(0);
    tracer_enter(tracer);
    for (int round = 0; round < 10; round++) {
        tracer_hold_together(tracer);
        array_each(tid, tids)
            ck_assert(tracer_request(
                tracer, &(struct stop_request){tid, {*tid, .mem_fd = -1}, .schedstat_fd = -1}));
        tracer_release_together(tracer, clock_now() + 10 * SECOND);
        int64_t last_stop = 0, first_release = INT64_MAX, answers = 0;
        for (struct stop stop; tracer_next(tracer, &stop); answers++) {
            ck_assert(stop.happened && stop.snapshot.ranges[0].size > 0);
            last_stop = MAX(last_stop, stop.served_at);
            first_release = MIN(first_release, stop.released_at);
        }
        ck_assert_int_eq(answers, 5);
        ck_assert_int_le(last_stop, first_release);
    }
    tracer_leave(tracer);
    tracer_destroy(tracer);
}

static pid_t await_runner(const char *tasks, char state)
{
    const char *stat =
        run_ok("until grep -h '(run_pointer) %c' %s/*/stat; do :; done", state, tasks).out;
    return (pid_t)strtol(stat, NULL, 10);
}

static void count_whole(void *count, struct thread_capture *capture, const struct reading *reading)
{
    (void)capture;
    ck_assert_int_eq(reading->walk.end, WALK_ROOT);
    ++*(int *)count;
}

TEST(a_running_thread_seen_in_our_own_stop_is_not_read_as_blocked)
{
    pid_t pid = target_start("matrix pointer").pid;
    const char *tasks = test_format("/proc/%d/task", pid);
    pid_t tid = await_runner(tasks, 'R');
    SCOPED(fd_close) int directory = open(tasks, O_RDONLY | O_CLOEXEC);
    struct module_set *modules = module_set_create();
    struct address_space *space = address_space_create(modules, pid);
    struct descriptor_budget budget = {0};
    struct thread_capture capture;
    ck_assert(thread_capture_open(&capture, task_open(directory, tid, &budget), space));
    address_space_refresh(space, tid);
    capture.leader = pid;
    capture.outgrew_event_at = clock_now();

    int whole = 0;
    struct error error;
    struct reader *reader =
        reader_create(&(struct reader_options){.deliver = count_whole, .context = &whole}, &error);
    reader_enter(reader);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, NULL);
    ck_assert_int_eq(reader_look(reader, &capture, false).result, LOOK_PENDING);
    await_runner(tasks, 't');
    struct look look = reader_look(reader, &capture, false);
    ck_assert(look.result == LOOK_PENDING && look.state == STATE_RUNNING);
    pthread_sigmask(SIG_UNBLOCK, &child, NULL);
    while (!whole)
        reader_wait(reader, -1, clock_now() + MILLISECOND);

    reader_forget(reader, &capture);
    reader_leave(reader);
    reader_destroy(reader);
    task_close(&capture.task);
    address_space_destroy(space);
    module_set_destroy(modules);
}
