#include "target/live/remote.h"

#include <sys/uio.h>
#include <unistd.h>

#include "target/live/proc.h"

int remote_open_mem(pid_t tid)
{
    char own_byte = 0, copy;
    if (remote_read((struct remote){getpid(), -1}, (uintptr_t)&own_byte, &copy, 1) == 1)
        return -1;
    return open(proc_path("/proc/%d/mem", tid).text, O_RDONLY | O_CLOEXEC);
}

size_t remote_read(struct remote remote, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)(uintptr_t)address, size};
    ssize_t got = remote.mem_fd >= 0 ? pread(remote.mem_fd, bytes, size, (off_t)address)
                                     : process_vm_readv(remote.tid, &here, 1, &there, 1, 0);
    return got > 0 ? (size_t)got : 0;
}

size_t remote_read_pieces(struct remote remote, const uint64_t *addresses, size_t count,
                          void *bytes, size_t size)
{
    if (remote.mem_fd >= 0) {
        size_t got = 0;
        while (got < count &&
               remote_read_all(remote, addresses[got], (char *)bytes + got * size, size))
            got++;
        return got;
    }
    struct iovec here = {bytes, count * size}, there[REMOTE_MOST_PIECES];
    for (size_t i = 0; i < count; i++)
        there[i] = (struct iovec){(void *)(uintptr_t)addresses[i], size};
    ssize_t got = process_vm_readv(remote.tid, &here, 1, there, count, 0);
    return got > 0 ? (size_t)got / size : 0;
}
