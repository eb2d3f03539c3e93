#include "target/live/proxied_file.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/proxy.h"
#include "base/scope.h"

/* Such a lock is otherwise held for microseconds. */
#define LIMIT (200 * MILLISECOND)

/* Into a file in memory, since it may be larger than the proxy's data. */
static void copy(void *data, struct proxy_fds *fds)
{
    const struct proc_path *path = data;
    SCOPED(fd_close) int from = open(path->text, O_RDONLY), to = memfd_create("stacktap-copy", 0);
    char piece[BUFSIZ];
    ssize_t got;
    while ((got = read(from, piece, sizeof piece)) > 0 && write(to, piece, (size_t)got) == got)
        continue;
    if (got == 0)
        fds->result = fd_take(&to);
}

char *proxied_file_read(struct proc_path path)
{
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    if (!proxy)
        return NULL;
    *(struct proc_path *)proxy_data(proxy) = path;
    struct proxy_fds fds = PROXY_NO_FDS;
    proxy_call(proxy, copy, &fds, LIMIT);
    SCOPED(fd_close) int fd = fds.result;
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0)
        return NULL;
    SCOPED(pointer_free) char *text = memory_allocate((size_t)size + 1, 1);
    return proc_reread(fd, text, (size_t)size + 1) ? TAKE(text) : NULL;
}
