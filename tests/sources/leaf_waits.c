/* Threads that block in functions which, on AArch64, keep their return address in a register.
 * Each thread has the name of its outermost function. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include "../targets/target.h"

static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static uint32_t word;

FRAME void lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
}

FRAME void wait_on_word(uint32_t expected)
{
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, NULL);
}

FRAME void lock_file(void)
{
    flock(open("locked", O_RDONLY | O_CREAT, 0600), LOCK_EX);
}

/* Where it is optimised, this leaves no frame. */
static __attribute__((noinline)) int jump_to_lock(void)
{
    return pthread_mutex_lock(&plain);
}

FRAME void *on_plain(void *unused)
{
    lock(&plain);
    return unused;
}

FRAME void *on_recursive(void *unused)
{
    lock(&recursive);
    return unused;
}

FRAME void *by_jump(void *unused)
{
    return jump_to_lock() ? unused : &word;
}

FRAME void *on_word(void *unused)
{
    wait_on_word(0);
    return unused;
}

FRAME void *on_file(void *unused)
{
    lock_file();
    return unused;
}

/* Its first instruction belongs to an inlined call, and it waits in two places. */
static inline __attribute__((always_inline)) int is_set(const volatile uint32_t *flag)
{
    return *flag;
}

FRAME void wait_twice(const volatile uint32_t *flag)
{
    if (is_set(flag))
        return;
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL);
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
}

FRAME void *in_two_places(void *unused)
{
    wait_twice(&word);
    return unused;
}

/* In the rest, the code points to a function that is not the one which waits. */
static void (*volatile hook)(uint32_t) = wait_on_word;

static __attribute__((noinline)) void jump_or_wait(uint32_t expected)
{
    void (*chosen)(uint32_t) = hook;
    if (chosen)
        return chosen(expected);
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, NULL);
    __asm__ volatile("");
}

FRAME void *by_pointer(void *unused)
{
    jump_or_wait(0);
    return unused;
}

FRAME void try_word(void)
{
    wait_on_word(1);
}

/* With clang, its frame is as large as those two together, and leaves the lower one as it was. */
FRAME void wait_over_buffer(void)
{
    char buffer[16];
    __asm__ volatile("" : : "r"(buffer));
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
}

FRAME void *over_old_frames(void *unused)
{
    try_word();
    wait_over_buffer();
    return unused;
}

/* Nothing on the stack tells these two apart. */
static const struct timespec a_while = {0, 100000000};

FRAME void first_turn(void)
{
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &a_while);
}

FRAME void second_turn(void)
{
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &a_while);
}

FRAME void *in_turns(void *unused)
{
    static void (*const volatile turns[])(void) = {first_turn, second_turn};
    for (unsigned turn = 0;; turn++)
        turns[turn % 2]();
    return unused;
}

int main(void)
{
    lock(&plain);
    lock(&recursive);
    lock_file();
    start_thread("on_plain", on_plain);
    start_thread("on_recursive", on_recursive);
    start_thread("by_jump", by_jump);
    start_thread("on_word", on_word);
    start_thread("on_file", on_file);
    start_thread("in_two_places", in_two_places);
    start_thread("by_pointer", by_pointer);
    start_thread("over_old_frames", over_old_frames);
    start_thread("in_turns", in_turns);
    say_ready();
    await_end();
}
