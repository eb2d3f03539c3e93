/* ring_user [deadlock]: has a poller and a worker of io_uring's, and then waits. Says "unsupported"
 * where the kernel gives none. */
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "target.h"

static void *map(int ring, size_t size, off_t offset)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset);
}

/* The poller spins until it has been idle for so long. A read of an empty pipe makes the worker. */
static int start_threads(unsigned idle_milliseconds)
{
    struct io_uring_params ask = {.flags = IORING_SETUP_SQPOLL,
                                  .sq_thread_idle = idle_milliseconds};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &ask), ends[2];
    if (ring < 0 || !(ask.features & IORING_FEAT_NATIVE_WORKERS) || pipe(ends) != 0)
        return 0;
    char *queue = map(ring, ask.sq_off.array + sizeof(unsigned), IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = map(ring, sizeof *entry, IORING_OFF_SQES);
    static char byte;
    *entry = (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                   .flags = IOSQE_ASYNC,
                                   .fd = ends[0],
                                   .addr = (uintptr_t)&byte,
                                   .len = 1};
    __atomic_store_n((unsigned *)(queue + ask.sq_off.tail), 1, __ATOMIC_RELEASE);
    return syscall(SYS_io_uring_enter, ring, 1, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0) >= 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    allow_tracing();
    say(start_threads(argc > 1 ? 1 : 60000) ? "ready" : "unsupported");
    if (argc > 1) {
        /* A read lock records no owner, so only the whole process can be found stuck. */
        static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
        pthread_rwlock_rdlock(&lock);
        pthread_rwlock_wrlock(&lock);
    }
    await_end();
}
