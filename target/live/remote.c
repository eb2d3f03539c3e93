#include "target/live/remote.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "base/blockage.h"
#include "base/scope.h"
#include "target/live/proc.h"

/* A proxy reads in steps, so that the one in which it blocks tells which page is to blame, and what
 * came before is still of use. Most reads are short, and get a step for each page. */
enum {
    PAGE = 4096,
    PAGE_STEPS = 16,
    LONG_STEP = 64 << 10,
    MOST_STEPS = 20,
    MOST_BYTES = 256 << 10
};

enum { TAKING_LOCK = -1 };

struct request {
    pid_t tid;
    int count;
    struct iovec steps[MOST_STEPS];

    _Atomic int step; /* the one in progress, or TAKING_LOCK */
    _Atomic size_t size;
    int cause; /* the errno of reading address 0 */
    unsigned char bytes[MOST_BYTES];
};

_Static_assert(sizeof(struct request) <= PROXY_DATA_SIZE, "a request must fit a proxy");

static size_t read_here(pid_t tid, int mem_fd, struct iovec there, void *bytes)
{
    struct iovec here = {bytes, there.iov_len};
    ssize_t got = mem_fd >= 0 ? pread(mem_fd, bytes, here.iov_len, (off_t)(uintptr_t)there.iov_base)
                              : process_vm_readv(tid, &here, 1, &there, 1, 0);
    return got > 0 ? (size_t)got : 0;
}

static void read_steps(void *data, struct proxy_fds *fds)
{
    struct request *request = data;
    /* Nothing is mapped at 0, so this can block only on the memory-map lock. */
    errno = 0;
    read_here(request->tid, fds->given[0], (struct iovec){NULL, 1}, request->bytes);
    request->cause = errno;
    for (int i = 0; i < request->count; i++) {
        request->step = i;
        struct iovec step = request->steps[i];
        size_t got = read_here(request->tid, fds->given[0], step, request->bytes + request->size);
        request->size += got;
        if (got < step.iov_len)
            break;
    }
}

static pid_t process_of(struct remote remote)
{
    return remote.pid ? remote.pid : remote.tid;
}

static struct blockage blockage_at(struct remote remote, const struct iovec *steps,
                                   const struct remote_piece *pieces, int step)
{
    struct remote_file file = pieces && step != TAKING_LOCK ? pieces[step].file : remote.file;
    if (step != TAKING_LOCK && file.path) {
        struct blockage blockage = {BLOCKAGE_FILE_PAGES, .id = file.device};
        memcpy(blockage.path, file.path, strnlen(file.path, sizeof blockage.path - 1));
        return blockage;
    }
    struct blockage blockage = {BLOCKAGE_MAP_LOCK, .id = (uint64_t)process_of(remote)};
    if (step != TAKING_LOCK) {
        uint64_t page = (uint64_t)getpagesize();
        blockage.kind = BLOCKAGE_PAGE;
        blockage.start = (uintptr_t)steps[step].iov_base & -page;
        blockage.end = roundup((uintptr_t)steps[step].iov_base + steps[step].iov_len, page);
    }
    return blockage;
}

/* `pieces`, unless NULL, has the file of each step. */
static size_t read_by_proxy(struct remote remote, const struct iovec *steps,
                            const struct remote_piece *pieces, int count, void *bytes, int *cause)
{
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    if (!proxy) {
        blockage_count_failure();
        return 0;
    }
    struct request *request = proxy_data(proxy);
    request->tid = remote.tid;
    request->count = count;
    memcpy(request->steps, steps, (size_t)count * sizeof *steps);
    request->step = TAKING_LOCK;
    request->size = request->cause = 0;
    struct proxy_fds fds = {{remote.mem_fd, -1}, -1};
    enum proxy_result result =
        proxy_call(proxy, read_steps, &fds, blockage_limit(BLOCKAGE_MAP_LOCK));
    int step = request->step;
    size_t size = request->size;
    memcpy(bytes, request->bytes, size);
    if (cause)
        *cause = request->cause;
    if (result == PROXY_DIED)
        blockage_count_failure();
    else if (result != PROXY_DONE)
        blockage_add(&proxy, blockage_at(remote, steps, pieces, step));
    return size;
}

static size_t without_blocked(struct remote remote, struct remote_file file, uint64_t address,
                              size_t size)
{
    size_t readable = file.path && blockage_exists(BLOCKAGE_FILE_PAGES, file.device)
                          ? 0
                          : blockage_readable_size(process_of(remote), address, size);
    if (readable < size)
        blockage_count_failure();
    return readable;
}

bool remote_is_readable(struct remote remote)
{
    return remote.source || blockage_readable_size(process_of(remote), 0, 1);
}

static int open_mem(pid_t tid)
{
    return open(proc_path("/proc/%d/mem", tid).text, O_RDONLY | O_CLOEXEC);
}

int remote_open_mem(pid_t pid, pid_t tid)
{
    struct remote remote = {tid, -1, .pid = pid};
    int cause = 0;
    if (remote_is_readable(remote))
        read_by_proxy(remote, &(struct iovec){0}, NULL, 0, (char[1]){0}, &cause);
    return cause == EPERM || cause == EACCES || cause == ENOSYS ? open_mem(tid) : -1;
}

struct remote remote_open_direct(pid_t tid)
{
    return (struct remote){tid, open_mem(tid), .is_direct = true};
}

/* Gives how many steps cover the bytes, of which there are at most MOST_BYTES. */
static int plan_steps(uint64_t address, size_t size, struct iovec steps[MOST_STEPS])
{
    int count = 0;
    for (size_t done = 0; done < size; done += steps[count++].iov_len) {
        size_t length = count < PAGE_STEPS ? PAGE - (address + done) % PAGE : LONG_STEP;
        steps[count] =
            (struct iovec){(void *)(uintptr_t)(address + done), MIN(length, size - done)};
    }
    return count;
}

size_t remote_read(struct remote remote, uint64_t address, void *bytes, size_t size)
{
    if (remote.source)
        return remote.source->read(remote.source, address, bytes, size);
    if (remote.is_direct)
        return read_here(remote.tid, remote.mem_fd,
                         (struct iovec){(void *)(uintptr_t)address, size}, bytes);
    size = without_blocked(remote, remote.file, address, size);
    size_t done = 0;
    for (size_t wanted = 0, got = 0; got == wanted && done < size; done += got) {
        struct iovec steps[MOST_STEPS];
        wanted = MIN(size - done, (size_t)MOST_BYTES);
        int count = plan_steps(address + done, wanted, steps);
        got = read_by_proxy(remote, steps, NULL, count, (char *)bytes + done, NULL);
    }
    return done;
}

size_t remote_read_pieces(struct remote remote, const struct remote_piece *pieces, size_t count,
                          void *bytes, size_t size)
{
    struct iovec steps[REMOTE_MOST_PIECES];
    size_t usable = 0;
    for (; usable < count &&
           without_blocked(remote, pieces[usable].file, pieces[usable].address, size) == size;
         usable++)
        steps[usable] = (struct iovec){(void *)(uintptr_t)pieces[usable].address, size};
    return usable ? read_by_proxy(remote, steps, pieces, (int)usable, bytes, NULL) / size : 0;
}

enum { CACHED_PAGES = 8, MOST_PAGES_A_JOB = 1 << 14 };

/* What a job reads through. */
struct page_cache {
    struct remote_source source;
    struct remote remote;
    _Atomic uint64_t *progress; /* the page being read */
    int loads;
    struct {
        uint64_t page; /* 0 if it is unused */
        bool is_readable;
    } slots[CACHED_PAGES];
    unsigned char (*pages)[PAGE];
};

struct job_request {
    pid_t tid;
    void (*function)(struct remote, struct remote_job *);
    struct remote_job job;
    _Atomic uint64_t page; /* the one being read, or 0 while taking the lock */
    bool is_finished;
    _Alignas(uint64_t) unsigned char head[REMOTE_MOST_HEAD_BYTES], items[REMOTE_MOST_ITEM_BYTES];
};

_Static_assert(sizeof(struct job_request) <= PROXY_DATA_SIZE, "a job must fit a proxy");

static const unsigned char *load_page(struct page_cache *cache, uint64_t page)
{
    size_t slot = 0;
    while (slot < CACHED_PAGES && cache->slots[slot].page != page)
        slot++;
    if (!page || page > INT64_MAX || cache->loads == MOST_PAGES_A_JOB)
        return NULL;
    if (slot == CACHED_PAGES) {
        slot = (size_t)cache->loads++ % CACHED_PAGES;
        *cache->progress = cache->slots[slot].page = page;
        cache->slots[slot].is_readable =
            remote_read_all(cache->remote, page, cache->pages[slot], PAGE);
    }
    return cache->slots[slot].is_readable ? cache->pages[slot] : NULL;
}

static size_t read_cached(struct remote_source *source, uint64_t address, void *bytes, size_t size)
{
    size_t done = 0;
    for (size_t length; done < size; done += length) {
        size_t within = (address + done) % PAGE;
        const unsigned char *page = load_page((struct page_cache *)source, address + done - within);
        if (!page)
            break;
        length = MIN(size - done, PAGE - within);
        memcpy((char *)bytes + done, page + within, length);
    }
    return done;
}

struct remote remote_uncached(struct remote remote)
{
    bool is_cache = remote.source && remote.source->read == read_cached;
    return is_cache ? ((struct page_cache *)remote.source)->remote : remote;
}

static bool run_here(struct remote remote, void (*function)(struct remote, struct remote_job *),
                     struct remote_job *job, _Atomic uint64_t *progress)
{
    unsigned char pages[CACHED_PAGES][PAGE];
    struct page_cache cache = {{read_cached}, remote, progress, .pages = pages};
    function((struct remote){remote.tid, -1, .source = &cache.source}, job);
    return cache.loads < MOST_PAGES_A_JOB;
}

static void run_job(void *data, struct proxy_fds *fds)
{
    struct job_request *request = data;
    struct remote remote = {request->tid, fds->given[0], .is_direct = true};
    remote_read(remote, 0, (char[1]){0}, 1); /* which can block only on the memory-map lock */
    request->job.head = request->head;
    request->job.items = request->items;
    request->is_finished = run_here(remote, request->function, &request->job, &request->page);
}

static bool run_by_proxy(struct remote remote, void (*function)(struct remote, struct remote_job *),
                         struct remote_job *job)
{
    /* There is no telling which pages it will want. */
    bool is_free = blockage_readable_size(process_of(remote), 0, INT64_MAX) == INT64_MAX;
    SCOPED(proxy_release) struct proxy *proxy = is_free ? proxy_acquire() : NULL;
    if (!proxy) {
        blockage_count_failure();
        return false;
    }
    struct job_request *request = proxy_data(proxy);
    request->tid = remote.tid;
    request->function = function;
    request->job = *job;
    request->page = 0;
    memcpy(request->head, job->head, job->head_size);
    if (job->size)
        memcpy(request->items, job->items, job->size);
    struct proxy_fds fds = {{remote.mem_fd, -1}, -1};
    enum proxy_result result = proxy_call(proxy, run_job, &fds, blockage_limit(BLOCKAGE_MAP_LOCK));
    if (result == PROXY_DONE) {
        memcpy(job->head, request->head, job->head_size);
        job->size = MIN(request->job.size, job->room);
        if (job->size)
            memcpy(job->items, request->items, job->size);
    } else if (result == PROXY_DIED) {
        blockage_count_failure();
    } else {
        struct iovec page = {(void *)(uintptr_t)request->page, PAGE};
        blockage_add(&proxy, blockage_at(remote, &page, NULL, page.iov_base ? 0 : TAKING_LOCK));
    }
    return result == PROXY_DONE && request->is_finished;
}

bool remote_run(struct remote remote, void (*function)(struct remote, struct remote_job *),
                struct remote_job *job)
{
    job->room = MIN(job->room, (size_t)REMOTE_MOST_ITEM_BYTES);
    _Atomic uint64_t progress;
    bool is_done = remote.source || remote.is_direct ? run_here(remote, function, job, &progress)
                                                     : run_by_proxy(remote, function, job);
    job->size = is_done ? job->size : 0;
    return is_done;
}
