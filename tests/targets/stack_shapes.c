/* stack_shapes SHAPE: builds a stack that is hard to unwind, prints its true return addresses,
 * innermost first, and blocks on standard input.
 * stack_shapes step: runs the shapes between two breakpoints, for a tracer to step through. */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noipa))
#endif

#ifdef __x86_64__
#define BREAKPOINT "int3"
#else
#define BREAKPOINT "brk #0"
#endif

static void *volatile chain[64];
static volatile int depth, blocking, scratch_size = 3000, choice = 3;
static void *volatile escaped;

#define ENTER() (chain[depth++] = __builtin_return_address(0))
#define LEAVE() (depth--)

SEPARATE static int announce(void)
{
    if (!blocking)
        return 0;
    for (int i = depth - 1; i >= 0; i--)
        printf("%p ", chain[i]);
    printf("\n");
    fflush(stdout);
    return 1;
}

/* A macro, so that no frame in between saves the frame pointer. */
#define BLOCK()                                   \
    do {                                          \
        static char byte;                         \
        if (announce() && read(0, &byte, 1) >= 0) \
            _exit(0);                             \
    } while (0)

SEPARATE static void plain(void)
{
    ENTER();
    BLOCK();
    LEAVE();
}

SEPARATE static void tail_calling(void)
{
#ifdef __OPTIMIZE__
    choice = 3;
    plain();
#else
    ENTER();
    plain();
    LEAVE();
#endif
}

SEPARATE static void tail(void)
{
    ENTER();
    tail_calling();
    LEAVE();
}

SEPARATE static void dynamic(void)
{
    ENTER();
    escaped = alloca(scratch_size);
    BLOCK();
    escaped = NULL;
    LEAVE();
}

/* Leaves return addresses and frame pointers behind, well below its caller's frame. */
SEPARATE static void litter(int levels, void (*last)(void))
{
    volatile int padding[50];
    padding[levels] = blocking;
    blocking = 0;
    if (levels)
        litter(levels - 1, last);
    else if (last)
        last();
    else
        dynamic();
    blocking = padding[levels];
}

SEPARATE static void alloca_over_other_frames(void)
{
    ENTER();
    litter(5, plain);
    dynamic();
    LEAVE();
}

SEPARATE static void alloca_over_its_own_frame(void)
{
    ENTER();
    litter(5, NULL);
    dynamic();
    LEAVE();
}

/* One call instruction leads to both, so the stale chain is sound in every link. */
SEPARATE static void leave_litter(void)
{
    litter(5, plain);
    choice = 3;
}

SEPARATE static void alloca_through_pointer(void)
{
    static void (*volatile handlers[])(void) = {leave_litter, dynamic};
    ENTER();
    for (volatile int i = 0; i < 2; i++)
        handlers[i]();
    LEAVE();
}

SEPARATE static void realigned(void)
{
    _Alignas(64) char block[64];
    ENTER();
    escaped = block;
    BLOCK();
    escaped = NULL;
    LEAVE();
}

SEPARATE static void realigned_by_direct_call(void)
{
    ENTER();
    realigned();
    LEAVE();
}

/* gcc reaches this frame's caller through a pointer that it keeps on the stack. */
SEPARATE static void realigned_dynamic(void)
{
    _Alignas(64) char block[64];
    ENTER();
    escaped = block;
    escaped = alloca(scratch_size);
    BLOCK();
    escaped = NULL;
    LEAVE();
}

SEPARATE static void realigned_with_alloca(void)
{
    ENTER();
    realigned_dynamic();
    LEAVE();
}

SEPARATE static void in_switch(void)
{
    ENTER();
    switch (choice) {
    case 0:
        plain();
        break;
    case 1:
        dynamic();
        break;
    case 2:
        tail();
        break;
    case 3:
        BLOCK();
        break;
    case 4:
        realigned();
        break;
    default:
        break;
    }
    LEAVE();
}

SEPARATE static void handle(int number)
{
    ENTER();
    if (number == SIGUSR1)
        raise(SIGUSR2);
    else
        BLOCK();
    LEAVE();
}

SEPARATE static void nested_signals(void)
{
    ENTER();
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
    raise(SIGUSR1);
    LEAVE();
}

SEPARATE static void alternate_stack(void)
{
    static char memory[1 << 17];
    ENTER();
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    nested_signals();
    LEAVE();
}

static const struct {
    const char *name;
    void (*run)(void);
} shapes[] = {
    {"plain", plain},
    {"tail", tail},
    {"switch", in_switch},
    {"realigned", realigned_by_direct_call},
    {"realigned_with_alloca", realigned_with_alloca},
    {"alloca_over_other_frames", alloca_over_other_frames},
    {"alloca_over_its_own_frame", alloca_over_its_own_frame},
    {"alloca_through_pointer", alloca_through_pointer},
    {"nested_signals", nested_signals},
    {"alternate_stack", alternate_stack},
};
enum { SHAPES = sizeof shapes / sizeof *shapes, SHAPES_WITH_SIGNALS = 2 };

SEPARATE static void step_through(void)
{
    struct timespec now;
    __asm__ volatile(BREAKPOINT ::: "memory");
    for (int i = 0; i < SHAPES - SHAPES_WITH_SIGNALS; i++)
        shapes[i].run();
    clock_gettime(CLOCK_MONOTONIC, &now); /* the PLT, the lazy resolver and the vDSO */
    __asm__ volatile(BREAKPOINT ::: "memory");
}

int main(int count, char **arguments)
{
    ENTER();
    blocking = count == 2 && strcmp(arguments[1], "step") != 0;
    if (!blocking)
        step_through();
    for (int i = 0; blocking && i < SHAPES; i++)
        if (strcmp(arguments[1], shapes[i].name) == 0)
            shapes[i].run();
    return 2;
}
