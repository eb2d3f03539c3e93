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

FRAME void try_word(uint32_t expected)
{
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected + 1, NULL);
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

/* Nothing in the code says which function waits, and a like one has just returned. */
FRAME void *by_pointer(void *unused)
{
    void (*volatile wait)(uint32_t) = wait_on_word;
    try_word(0);
    wait(0);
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
    start_thread("by_pointer", by_pointer);
    say_ready();
    await_end();
}
