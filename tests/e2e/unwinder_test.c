/* The unwinder on real processes, whose true stacks are known by other means. */
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "arch/machine.h"
#include "base/array.h"
#include "tests/harness/child.h"
#include "tests/harness/require.h"
#include "tests/harness/test.h"
#include "unwind/cfi.h"
#include "unwind/unwinder.h"

static const char *const builds[] = {
    "gcc -O0",
    "gcc -O2 -fomit-frame-pointer",
    "gcc -O2 -fno-omit-frame-pointer",
#ifdef __x86_64__
    "gcc -O2 -fno-omit-frame-pointer -fstack-clash-protection -fcf-protection -no-pie",
#else
    "gcc -O2 -fstack-clash-protection -mbranch-protection=standard -no-pie",
#endif
    "gcc -O2 -g -gz -fno-asynchronous-unwind-tables",
    "gcc -O2 -fuse-ld=lld",
    "gcc -O2 -fuse-ld=mold",
    "musl-gcc -O2",
    "clang -O0",
    "clang -O2 -fomit-frame-pointer",
    "clang -O2 -fno-omit-frame-pointer",
};

struct tracee {
    pid_t pid;
    int memory;
    struct code_region *regions; /* array */
    struct unwinder *unwinder;
};

static void build(const char *compiler)
{
    require_compiler(compiler);
    run_ok("%s -D_GNU_SOURCE -Wl,-z,lazy -o shapes %s", compiler,
           test_source("tests/targets/stack_shapes.c"));
}

static struct module *open_module(int memory, const char *path, uint64_t start, size_t size)
{
    if (strcmp(path, "[vdso]") != 0)
        return module_create(open(path, O_RDONLY), path);
    void *image = test_keep(malloc(size));
    ck_assert_int_eq(pread(memory, image, size, (off_t)start), size);
    return module_create_from_memory(image, size, path);
}

static struct tracee tracee_open(pid_t pid)
{
    struct tracee tracee = {pid, open(test_format("/proc/%d/mem", pid), O_RDONLY),
                            .unwinder = unwinder_create()};
    SCOPED(stream_close) FILE *maps = fopen(test_format("/proc/%d/maps", pid), "r");
    ck_assert(maps && tracee.memory >= 0);
    for (char line[1024]; fgets(line, sizeof line, maps);) {
        uint64_t start, end, offset;
        char mode[5], path[1024] = "";
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %1023[^\n]", &start, &end,
               mode, &offset, path);
        if (mode[2] != 'x')
            continue;
        struct module *module = open_module(tracee.memory, path, start, end - start);
        struct code_region region = {start, end, module_bias(module, start, end - start, offset),
                                     module};
        arrput(tracee.regions, region);
    }
    return tracee;
}

static void tracee_close(struct tracee *tracee)
{
    unwinder_destroy(tracee->unwinder);
    array_each(region, tracee->regions)
        module_release(region->module);
    arrfree(tracee->regions);
    close(tracee->memory);
}

static void copy_range(const struct tracee *tracee, struct snapshot *snapshot, uint64_t start,
                       size_t size)
{
    static unsigned char buffers[SNAPSHOT_MAX_RANGES][1 << 16];
    unsigned char *bytes = buffers[snapshot->range_count];
    ssize_t got =
        pread(tracee->memory, bytes, size < sizeof *buffers ? size : sizeof *buffers, (off_t)start);
    snapshot->ranges[snapshot->range_count++] =
        (struct snapshot_range){start, got < 0 ? 0 : (size_t)got, bytes};
}

/* Copies little at first, then what the walk asks for. */
static struct walk tracee_walk(const struct tracee *tracee, struct registers registers)
{
    struct code_map code = {tracee->regions, arrlenu(tracee->regions)};
    struct snapshot snapshot = {.registers = registers};
    copy_range(tracee, &snapshot, registers.values[REGISTER_SP] - RED_ZONE_SIZE, 512);
    for (;;) {
        struct walk walk = unwinder_walk(tracee->unwinder, code, &snapshot);
        if (walk.end != WALK_UNREADABLE || snapshot.range_count == SNAPSHOT_MAX_RANGES)
            return walk;
        copy_range(tracee, &snapshot, walk.missing_address - 512, SIZE_MAX);
    }
}

static struct registers wait_until_reading(pid_t pid)
{
    for (;; sched_yield()) {
        SCOPED(stream_close) FILE *file = fopen(test_format("/proc/%d/syscall", pid), "r");
        ck_assert_ptr_nonnull(file);
        struct registers registers = {.known =
                                          REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC)};
        char number[16];
        if (fscanf(file, "%15s 0x0 %*s %*s %*s %*s %*s %" SCNx64 " %" SCNx64, number,
                   &registers.values[REGISTER_SP], &registers.values[REGISTER_PC]) == 3 &&
            strtol(number, NULL, 10) == SYS_read)
            return registers;
    }
}

/* The program's own frames must be just those in `true_callers`, or the first of them in a cut
 * walk. libc's frames lie between them, and calls into libc are not listed. */
static void assert_follows(const struct tracee *tracee, struct walk walk, char *true_callers,
                           const char *shape)
{
    size_t program_frames = 0;
    bool callee_in_program = false;
    for (size_t i = 0; i < walk.depth; i++) {
        char *rest;
        uint64_t expected = strtoull(true_callers, &rest, 16);
        bool in_program =
            strstr(module_path(tracee->regions[walk.frames[i].region].module), "/shapes");
        if (walk.frames[i].address + 1 == expected)
            true_callers = rest;
        else if (in_program && callee_in_program)
            ck_abort_msg("%s: frame %zu is no true caller", shape, i);
        program_frames += in_program;
        callee_in_program = in_program;
    }
    ck_assert_msg(program_frames > 0, "%s: the blocked function is missing", shape);
    if (walk.end == WALK_ROOT)
        ck_assert_msg(strtoull(true_callers, NULL, 16) == 0, "%s: callers are missing", shape);
}

TEST_EACH(blocked_thread_gives_its_true_callers_or_says_that_it_cannot, COUNT_OF(builds))
{
    static const struct {
        const char *name;
        bool may_be_ambiguous;
    } shapes[] = {
        {"plain", false},
        {"tail", false},
        {"switch", false},
        {"realigned", false},
        {"realigned_with_alloca", false},
        {"alloca_over_other_frames", false},
        {"alloca_over_its_own_frame", false},
        {"alloca_through_pointer", true},
        {"nested_signals", false},
        {"alternate_stack", false},
    };
    build(builds[_i]);
    for (size_t round = 0; round < 2 * COUNT_OF(shapes); round++) {
        size_t i = round / 2;
        bool lazy = round % 2;
        /* The lazy resolver and musl's start-up leave stale frames, which main's call through a
         * pointer could lead to. */
        bool has_stale_frames = lazy || HAS_LINK_REGISTER || strstr(builds[_i], "musl");
        bool may_be_cut =
            shapes[i].may_be_ambiguous || (has_stale_frames && strstr(shapes[i].name, "alloca"));
        const char *shape = test_format("%s, %s", builds[_i], shapes[i].name);
        struct child child =
            child_start("env LD_BIND_NOW=%s ./shapes %s", lazy ? "" : "1", shapes[i].name);
        char *true_callers = child_read_line(&child);
        struct registers registers = wait_until_reading(child.pid);
        SCOPED(tracee_close) struct tracee tracee = tracee_open(child.pid);
        struct walk walk = tracee_walk(&tracee, registers);
        assert_follows(&tracee, walk, true_callers, shape);
        ck_assert_msg(walk.end == WALK_ROOT || (may_be_cut && walk.end == WALK_UNKNOWN_REGISTER),
                      "%s: ended with %s", shape, walk_end_name(walk.end));
        child_finish(&child);
    }
}

static void resume(pid_t pid, int request)
{
    int status;
    if (ptrace(request, pid, NULL, NULL) != 0 || waitpid(pid, &status, 0) != pid ||
        !WIFSTOPPED(status))
        ck_abort_msg("the child did not stop again");
}

static pid_t start_traced(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl("./shapes", "shapes", "step", NULL);
        _exit(127);
    }
    ck_assert_int_eq(waitpid(pid, NULL, 0), pid);
    return pid;
}

static struct registers read_registers(pid_t pid)
{
    struct stopped_registers stopped;
    ck_assert(machine_read_stopped(pid, &stopped));
    return stopped.registers;
}

/* The calls that have been seen to start and not yet to return. */
struct shadow_stack {
    struct {
        uint64_t slot, return_address;
    } calls[64];
    size_t depth;
};

#ifdef __x86_64__

static struct registers single_step(pid_t pid, const struct registers *before,
                                    struct shadow_stack *shadow)
{
    resume(pid, PTRACE_SINGLESTEP);
    struct registers after = read_registers(pid);
    uint64_t sp = after.values[REGISTER_SP];
    while (shadow->depth && shadow->calls[shadow->depth - 1].slot < sp)
        shadow->depth--;
    if (sp != before->values[REGISTER_SP] - WORD_SIZE)
        return after;
    uint64_t pushed = (uint64_t)ptrace(PTRACE_PEEKDATA, pid, sp, NULL);
    if (pushed - before->values[REGISTER_PC] - 2 < 7 && pushed != after.values[REGISTER_PC]) {
        shadow->calls[shadow->depth].slot = sp;
        shadow->calls[shadow->depth++].return_address = pushed;
    }
    return after;
}

static bool is_breakpoint_or_exit(uint32_t code, const struct registers *registers)
{
    return (code & 0xff) == 0xcc ||
           ((code & 0xffff) == 0x050f && registers->values[REGISTER_RAX] == SYS_exit_group);
}

static void run_past_breakpoint(pid_t pid)
{
    resume(pid, PTRACE_CONT);
}

#else

static struct registers single_step(pid_t pid, const struct registers *before,
                                    struct shadow_stack *shadow)
{
    resume(pid, PTRACE_SINGLESTEP);
    struct registers after = read_registers(pid);
    uint64_t pc = after.values[REGISTER_PC], next = before->values[REGISTER_PC] + 4;
    uint32_t code = (uint32_t)ptrace(PTRACE_PEEKTEXT, pid, next - 4, NULL);
    if (code >> 26 == 0x25 || code >> 10 == 0xd63f0000 >> 10) /* BL, BLR */
        shadow->calls[shadow->depth++].return_address = next;
    else if (shadow->depth && shadow->calls[shadow->depth - 1].return_address == pc &&
             code >> 10 == 0xd65f0000 >> 10) /* RET */
        shadow->depth--;
    return after;
}

/* Steps never get past an exclusive load and its store, which fails each time. */
static bool is_breakpoint_or_exit(uint32_t code, const struct registers *registers)
{
    return code == 0xd4200000 || (code & 0x3fe00000) == 0x08400000 ||
           (code == 0xd4000001 && registers->values[REGISTER_CALL_NUMBER] == SYS_exit_group);
}

static void run_past_breakpoint(pid_t pid)
{
    struct user_regs_struct user;
    struct iovec set = {&user, sizeof user};
    resume(pid, PTRACE_CONT);
    ck_assert_int_eq(ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &set), 0);
    user.pc += 4;
    ck_assert_int_eq(ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &set), 0);
}

#endif

static bool starts_function_of(const struct code_region *region, uint64_t start, uint64_t address)
{
    OWNED(cfi) *cfi = cfi_create(region->module);
    struct function_range function;
    return cfi_find_function(cfi, address_in_file(address, region->bias), &function) &&
           address_in_process(function.start, region->bias) == start;
}

/* Without the link register, a leaf's caller may be known but not which of its calls this is. */
static bool agrees(const struct tracee *tracee, struct registers registers,
                   const struct shadow_stack *shadow, size_t base_depth)
{
    struct walk walk = tracee_walk(tracee, registers);
    bool lacks_link = HAS_LINK_REGISTER && !registers_has(&registers, REGISTER_LINK);
    for (size_t i = 1; i < walk.depth && i <= shadow->depth; i++) {
        const struct walk_frame *frame = &walk.frames[i];
        uint64_t call = shadow->calls[shadow->depth - i].return_address - 1;
        if (frame->address != call &&
            !(i == 1 && lacks_link &&
              starts_function_of(&tracee->regions[frame->region], frame->address, call)))
            return false;
    }
    return walk.end != WALK_ROOT || walk.depth == base_depth + shadow->depth;
}

/* On AArch64, glibc 2.36 has wrong CFI at both ends of its lazy resolver. */
static bool is_in_faulty_resolver(const struct code_region *region,
                                  const struct shadow_stack *shadow)
{
    uint64_t caller =
        shadow->depth ? shadow->calls[shadow->depth - 1].return_address : region->start;
    return (caller < region->start || caller >= region->end) && HAS_LINK_REGISTER &&
           strstr(module_path(region->module), "/ld-linux");
}

/* Steps until a breakpoint, the exit or `limit`; gives the number of steps. */
static int check_each_instruction(const struct tracee *tracee, int limit, const char *build_name)
{
    struct registers registers = read_registers(tracee->pid);
    size_t base_depth = tracee_walk(tracee, registers).depth;
    struct shadow_stack shadow = {0};
    for (int steps = 0;; steps++) {
        uint64_t pc = registers.values[REGISTER_PC];
        long code = ptrace(PTRACE_PEEKTEXT, tracee->pid, pc, NULL);
        if (steps == limit || is_breakpoint_or_exit((uint32_t)code, &registers))
            return steps;
        struct walk walk = tracee_walk(tracee, registers);
        const struct code_region *region = &tracee->regions[walk.frames[0].region];
        if (is_in_faulty_resolver(region, &shadow)) {
            registers = single_step(tracee->pid, &registers, &shadow);
            continue;
        }
        if (walk.end != WALK_ROOT || !agrees(tracee, registers, &shadow, base_depth))
            ck_abort_msg("%s: wrong at %s+%" PRIx64 " (%s)", build_name,
                         module_path(region->module), pc - region->bias.value,
                         walk_end_name(walk.end));

        struct registers few = registers;
        few.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
        if (!agrees(tracee, few, &shadow, base_depth))
            ck_abort_msg("%s: a false caller from sp and pc alone at %s+%" PRIx64, build_name,
                         module_path(region->module), pc - region->bias.value);
        registers = single_step(tracee->pid, &registers, &shadow);
    }
}

TEST_EACH(stack_is_right_at_every_instruction, COUNT_OF(builds))
{
    build(builds[_i]);
    pid_t pid = start_traced();
    run_past_breakpoint(pid);
    SCOPED(tracee_close) struct tracee tracee = tracee_open(pid);
    ck_assert_int_gt(check_each_instruction(&tracee, 20000, builds[_i]), 500);
    struct unwinder_counts counts = unwinder_counts(tracee.unwinder);
    ck_assert_uint_lt(counts.rule_misses * 5, counts.rule_lookups);
}

TEST_EACH(entry_code_is_a_root, 2)
{
    const char *compiler = _i ? "gcc -O2 -static" : "gcc -O2";
    build(compiler);
    SCOPED(tracee_close) struct tracee tracee = tracee_open(start_traced());
    ck_assert_int_eq(check_each_instruction(&tracee, 300, compiler), 300);
}

static const char *const static_builds[] = {"gcc -O2 -static", "musl-gcc -O2 -static"};

static void build_text(const char *compiler, const char *text)
{
    test_write_file("program.c", text);
    run_ok("%s -pthread -o shapes program.c", compiler);
}

/* This takes in _init, the static PLT and __do_global_dtors_aux, which have no CFI. */
TEST_EACH(stack_is_right_from_entry_to_exit, COUNT_OF(static_builds))
{
    build_text(static_builds[_i], "int main(void) { return 0; }\n");
    SCOPED(tracee_close) struct tracee tracee = tracee_open(start_traced());
    ck_assert_int_gt(check_each_instruction(&tracee, 200000, static_builds[_i]), 300);
}

TEST_EACH(both_sides_of_a_clone_are_whole, COUNT_OF(static_builds))
{
    build_text(static_builds[_i],
               "#include <pthread.h>\n"
               "static void *body(void *none) { for (;;) continue; }\n"
               "int main(void) { pthread_t thread; pthread_create(&thread, 0, body, 0); }\n");
    pid_t parent = start_traced();
    ptrace(PTRACE_SETOPTIONS, parent, NULL, PTRACE_O_TRACECLONE);
    resume(parent, PTRACE_CONT);
    unsigned long child = 0;
    ptrace(PTRACE_GETEVENTMSG, parent, NULL, &child);
    ck_assert_int_eq(waitpid((pid_t)child, NULL, __WALL), child);
    SCOPED(tracee_close) struct tracee tracee = tracee_open(parent);
    for (int steps = 0; steps < 4; steps++) {
        struct walk walk = tracee_walk(&tracee, read_registers(parent));
        ck_assert_msg(walk.end == WALK_ROOT && walk.depth >= 4 - HAS_LINK_REGISTER,
                      "%s after %zu frames at step %d", walk_end_name(walk.end), walk.depth, steps);
        resume(parent, PTRACE_SINGLESTEP);
    }
    tracee.pid = (pid_t)child;
    ck_assert_uint_eq(tracee_walk(&tracee, read_registers(tracee.pid)).depth, 1);
    ck_assert_int_eq(check_each_instruction(&tracee, 20, static_builds[_i]), 20);
}

/* eu-stack prints return addresses, but the pc itself where a signal came or a handler returns. */
TEST_EACH(frames_equal_those_of_eu_stack, COUNT_OF(builds))
{
    if (strstr(builds[_i], "musl"))
        test_skip("eu-stack cannot unwind through a libc with no CFI");
    build(builds[_i]);
    const char *names[] = {"plain", "tail", "realigned_with_alloca", "alloca_through_pointer",
                           "alternate_stack"};
    /* On AArch64 it knows neither the kernel's signal frames nor signed addresses. */
    if (strstr(builds[_i], "branch-protection"))
        test_skip("eu-stack cannot read signed return addresses");
    for (size_t i = 0; i < COUNT_OF(names) - HAS_LINK_REGISTER; i++) {
        struct child child = child_start("./shapes %s", names[i]);
        child_read_line(&child);
        wait_until_reading(child.pid);
        char *theirs =
            run("DEBUGINFOD_URLS= eu-stack -q -p %d | awk '/^#/ { print $2 }'", child.pid).out;
        if (!*theirs)
            test_skip("eu-stack may not attach here");
        wait_until_reading(child.pid);
        ck_assert_int_eq(ptrace(PTRACE_SEIZE, child.pid, NULL, NULL), 0);
        resume(child.pid, PTRACE_INTERRUPT);
        SCOPED(tracee_close) struct tracee tracee = tracee_open(child.pid);
        struct walk walk = tracee_walk(&tracee, read_registers(child.pid));
        for (size_t depth = 0; depth < walk.depth; depth++)
            ck_assert_msg(strtoull(theirs, &theirs, 16) - walk.frames[depth].address <= 1,
                          "%s, %s: frame %zu differs", builds[_i], names[i], depth);
        ck_assert_str_eq(theirs, "\n");
        ptrace(PTRACE_DETACH, child.pid, NULL, NULL);
        child_finish(&child);
    }
}
