/* matrix: a thread for each shape of stack, once running (run_SHAPE) and once blocked (wait_SHAPE).
 * matrix SHAPE: the same for one shape, which may be one that is too costly for the crowd. */
#include <alloca.h>
#include <semaphore.h>
#include <signal.h>
#include <ucontext.h>

#include "target.h"

enum { STACK_SIZE = 64 << 20, SIDE_STACK_SIZE = 1 << 17 };

static sem_t arrived;
static int never_written[2];
static volatile int scratch_size = 3000, forever = 1;
static void *volatile escaped;
static _Thread_local int blocks;

/* A macro, so that no frame in between saves the frame pointer. */
#define STAY(work)                                          \
    do {                                                    \
        char byte;                                          \
        sem_post(&arrived);                                 \
        while (forever)                                     \
            if (!blocks)                                    \
                work;                                       \
            else if (read(never_written[0], &byte, 1) == 1) \
                break;                                      \
    } while (0)

FRAME void leaf(void)
{
    STAY(burn(1000));
}

FRAME void plain(void)
{
    leaf();
}

FRAME _Noreturn void never_returns(void)
{
    leaf();
    abort();
}

FRAME void no_return(void)
{
    never_returns();
}

FRAME void dynamic(void)
{
    escaped = alloca(scratch_size);
    STAY(burn(1000));
    escaped = NULL;
}

/* Leaves return addresses where the next frame will lie. */
FRAME void litter(int levels)
{
    volatile int padding[50];
    padding[levels] = levels;
    if (padding[levels])
        litter(levels - 1);
}

FRAME void with_alloca(void)
{
    litter(8);
    dynamic();
}

FRAME void pointer(void)
{
    static void (*volatile callee)(void) = dynamic;
    litter(8);
    callee();
}

FRAME void aligned(void)
{
    _Alignas(64) char block[64];
    escaped = block;
    STAY(burn(1000));
    escaped = NULL;
}

FRAME void realigned(void)
{
    aligned();
}

FRAME __attribute__((cold)) void rarely(void)
{
    escaped = NULL;
}

/* gcc moves the branch into split.cold. */
FRAME void split(void)
{
    escaped = alloca(scratch_size);
    if (forever) {
        rarely();
        STAY(burn(1000));
    }
    escaped = NULL;
}

FRAME void cold(void)
{
    split();
}

FRAME void inner_handler(int number)
{
    (void)number;
    leaf();
}

FRAME void outer_handler(int number)
{
    (void)number;
    raise(SIGUSR2);
}

FRAME void signals(void)
{
    raise(SIGUSR1);
}

FRAME void altstack(void)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(SIDE_STACK_SIZE), .ss_size = SIDE_STACK_SIZE}, NULL);
    signals();
}

FRAME int compare(const void *one, const void *other)
{
    leaf();
    return one != other;
}

FRAME void callback(void)
{
    int numbers[] = {2, 1, 3};
    qsort(numbers, 3, sizeof *numbers, compare);
}

FRAME void plt(void)
{
    static const char *volatile text = "12";
    STAY(escaped = strchr(text, (int)strtol(text, NULL, 10)));
}

#ifdef __GLIBC__
FRAME void coroutine(void)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = malloc(SIDE_STACK_SIZE), .ss_size = SIDE_STACK_SIZE};
    context.uc_link = NULL;
    makecontext(&context, with_alloca, 0);
    setcontext(&context);
}
#endif

FRAME void descend(int levels)
{
    if (levels > 1)
        descend(levels - 1);
    else
        leaf();
}

FRAME void deep(void)
{
    descend(10000);
}

FRAME void too_deep(void)
{
    descend(40000);
}

#define WITH_ARRAY(name, size) \
    FRAME void name(void)      \
    {                          \
        char array[size];      \
        escaped = array;       \
        leaf();                \
        escaped = NULL;        \
    }
WITH_ARRAY(wide, 6 << 20)
WITH_ARRAY(too_wide, 40 << 20)

FRAME void widen(int levels)
{
    char array[1 << 20];
    escaped = array;
    if (levels)
        widen(levels - 1);
    else
        leaf();
    escaped = NULL;
}

FRAME void too_large(void)
{
    widen(40);
}

static const struct shape {
    const char *name;
    void (*run)(void);
    int costly;
} shapes[] = {
    {"plain", plain, 0},         {"noreturn", no_return, 0},
    {"alloca", with_alloca, 0},  {"pointer", pointer, 0},
    {"realigned", realigned, 0}, {"cold", cold, 0},
    {"signals", signals, 0},     {"altstack", altstack, 0},
    {"callback", callback, 0},   {"plt", plt, 0},
#ifdef __GLIBC__
    {"coroutine", coroutine, 0},
#endif
    {"deep", deep, 1},           {"too_deep", too_deep, 1},
    {"wide", wide, 1},           {"too_wide", too_wide, 1},
    {"too_large", too_large, 1},
};

struct role {
    const struct shape *shape;
    int blocks;
};

FRAME void *worker(void *argument)
{
    const struct role *role = argument;
    char name[16];
    blocks = role->blocks;
    snprintf(name, sizeof name, "%s_%s", blocks ? "wait" : "run", role->shape->name);
    prctl(PR_SET_NAME, name);
    role->shape->run();
    return NULL;
}

static void start(struct role *role)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (pthread_create(&thread, &attributes, worker, role) != 0)
        abort();
}

int main(int count, char **arguments)
{
    static struct role roles[2 * sizeof shapes / sizeof *shapes];
    size_t started = 0;
    if (pipe(never_written) != 0 || sem_init(&arrived, 0, 0) != 0)
        return 1;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = outer_handler, .sa_flags = SA_ONSTACK}, 0);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = inner_handler, .sa_flags = SA_ONSTACK}, 0);
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
        const struct shape *shape = &shapes[i / 2];
        if (count > 1 ? strcmp(arguments[1], shape->name) != 0 : shape->costly)
            continue;
        roles[i] = (struct role){shape, i % 2};
        start(&roles[i]);
        started++;
    }
    while (started--)
        sem_wait(&arrived);
    say_ready();
    await_end();
    return 0;
}
