#include "inspect/waits/mount_waits.h"

#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "target/live/maps.h"
#include "target/live/memory_files.h"
#include "target/live/mount_ping.h"
#include "target/live/task.h"

#define SILENCE SECOND
#define POLL_INTERVAL (10 * MILLISECOND)

enum { MOST_MOUNTS = 16 }; /* each costs a process */

/* What the kernel function in which a thread sleeps says of its wait. */
enum channel { CHANNEL_OTHER, CHANNEL_NO_FILE, CHANNEL_PAGE, CHANNEL_FUSE, CHANNEL_NETWORK };

static enum channel channel_of(pid_t tid)
{
    static const struct {
        const char *part;
        enum channel channel;
    } parts[] = {
        {"fuse_dev", CHANNEL_NO_FILE}, /* a FUSE server that waits for work */
        {"fuse_uring", CHANNEL_NO_FILE},
        {"refrigerator", CHANNEL_NO_FILE}, /* a frozen thread still shows its last call */
        {"request_wait_answer", CHANNEL_FUSE},
        {"fuse_", CHANNEL_FUSE},
        {"rpc_wait", CHANNEL_NETWORK},
        {"nfs_wait", CHANNEL_NETWORK},
        {"folio_wait", CHANNEL_PAGE},
        {"folio_lock", CHANNEL_PAGE},
        {"wait_on_page", CHANNEL_PAGE},
        {"lock_page", CHANNEL_PAGE},
        {"filemap_fault", CHANNEL_PAGE},
    };
    struct wait_channel channel = wait_channel_read(tid);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(channel.name, parts[i].part))
            return parts[i].channel;
    return CHANNEL_OTHER;
}

/* What is read once for a process, and only if one of its threads needs it. */
struct process_mounts {
    struct mounts mounts;
    uint64_t *mapped; /* array of devices */
    bool has_mounts, has_mapped;
};

static void process_mounts_clear(struct process_mounts *process)
{
    mounts_clear(&process->mounts);
    arrfree(process->mapped);
}

/* The mounts that one thread may be waiting on. */
struct candidates {
    enum channel channel;
    const struct mount_entry *first;
    bool has_several;
    bool is_inferred; /* the thread's file is unknown */
};

static void consider(struct candidates *candidates, const struct mount_entry *mount)
{
    if (!mount || mount->server == MOUNT_LOCAL ||
        candidates->channel == (mount->server == MOUNT_FUSE ? CHANNEL_NETWORK : CHANNEL_FUSE))
        return;
    if (!candidates->first)
        candidates->first = mount;
    candidates->has_several |= mount->device != candidates->first->device;
}

/* The kernel does not show the address of a fault. */
static void consider_mapped(struct candidates *candidates, struct process_mounts *process,
                            pid_t tid)
{
    if (!process->has_mapped) {
        SCOPED(fd_close) int directory = proc_open(tid);
        SCOPED(pointer_free) char *maps = memory_files_read_maps(directory);
        process->mapped = maps_parse_devices(maps);
        process->has_mapped = true;
    }
    candidates->is_inferred = true;
    array_each(device, process->mapped)
        consider(candidates, mounts_find_device(&process->mounts, *device));
}

static void consider_call(struct candidates *candidates, const struct mounts *mounts,
                          const struct inspected_thread *thread)
{
    pid_t tid = thread->entry->tid;
    long number = thread->call.number;
    const uint64_t *arguments = thread->call.arguments;
    const struct system_call_traits *traits = system_call_traits(number);
    /* close() has given up its descriptor before it waits, and the number may be in use again. */
    if (traits->on_descriptor && number != SYS_close) {
        int other = number == SYS_sendfile                                  ? 1
                    : number == SYS_splice || number == SYS_copy_file_range ? 2
                                                                            : 0;
        consider(candidates, mounts_find_descriptor(mounts, tid, (int)arguments[0]));
        if (other)
            consider(candidates, mounts_find_descriptor(mounts, tid, (int)arguments[other]));
        return;
    }
    if (traits->on_path) {
        bool has_directory = traits->path_argument && number != SYS_mount && number != SYS_symlink;
        int directory = has_directory ? (int)arguments[0] : AT_FDCWD;
        const char *path = thread->entry->wait.on.name; /* fstat() may be fstatat() of "" */
        consider(candidates, path ? mounts_find_path_at(mounts, tid, directory, path)
                                  : mounts_find_descriptor(mounts, tid, directory));
    }
    if (candidates->first || candidates->channel < CHANNEL_FUSE)
        return;
    candidates->is_inferred = true;
    array_each(mount, mounts->all)
        consider(candidates, mount);
}

static struct candidates find_candidates(struct process_mounts *process,
                                         const struct inspected_thread *thread)
{
    const struct dump_thread *entry = thread->entry;
    bool is_uninterruptible = entry->state == DUMP_UNINTERRUPTIBLE;
    bool may_be_on_file = entry->wait.kind == WAIT_FILE || entry->wait.kind == WAIT_UNKNOWN;
    if (entry->wait.holders ||
        !(is_uninterruptible || (entry->state == DUMP_SLEEPING && may_be_on_file)))
        return (struct candidates){0};
    struct candidates candidates = {.channel = channel_of(entry->tid)};
    bool is_in_call = thread->call.number != NO_SYSTEM_CALL;
    /* In a call, D state is enough: the thread may queue for a lock of the file or directory. */
    if (candidates.channel < CHANNEL_PAGE &&
        !(candidates.channel == CHANNEL_OTHER && is_in_call && is_uninterruptible))
        return candidates;
    if (!process->has_mounts)
        process->mounts = mounts_read(entry->tid);
    process->has_mounts = true;
    if (is_in_call)
        consider_call(&candidates, &process->mounts, thread);
    else
        consider_mapped(&candidates, process, entry->tid);
    return candidates;
}

struct mount_waiter {
    struct dump_thread *entry;
    struct run_mark mark;
    struct wait_mount mount;
};

struct watched_mount {
    uint64_t device;
    struct proxy *ping;           /* NULL once the mount has shown life */
    struct mount_waiter *waiters; /* array */
};

static struct watched_mount *watch(struct watched_mount **watched, pid_t tid,
                                   const struct mount_entry *mount)
{
    array_each(known, *watched)
        if (known->device == mount->device)
            return known;
    if (arrlenu(*watched) == MOST_MOUNTS)
        return NULL;
    arrput(*watched, ((struct watched_mount){mount->device, mount_ping_start(tid, mount), NULL}));
    return &arrlast(*watched);
}

/* Whether it is in the call, or the fault, that the dump shows. */
static bool is_where_it_was(const struct inspected_thread *thread)
{
    struct blocked_place place;
    return task_peek_activity(thread->entry->tid, &place) == ACTIVITY_BLOCKED &&
           memcmp(&place.call, &thread->call, sizeof place.call) == 0;
}

static void add_waiters(struct dump *dump, struct watched_mount **watched,
                        const struct inspected_process *process)
{
    SCOPED(process_mounts_clear) struct process_mounts mounts = {0};
    array_each(thread, process->threads) {
        struct candidates found = find_candidates(&mounts, thread);
        struct mount_waiter waiter = {.entry = thread->entry};
        if (!found.first || found.has_several || !task_peek_mark(waiter.entry->tid, &waiter.mark) ||
            !is_where_it_was(thread))
            continue;
        waiter.mount = (struct wait_mount){dump_text(dump, "%s", found.first->point),
                                           dump_text(dump, "%s", found.first->type), SILENCE,
                                           found.is_inferred};
        struct watched_mount *mount = watch(watched, waiter.entry->tid, found.first);
        if (mount)
            arrput(mount->waiters, waiter);
    }
}

static bool has_any_run(const struct watched_mount *mount)
{
    struct run_mark mark;
    array_each(waiter, mount->waiters)
        if (!task_peek_mark(waiter->entry->tid, &mark) || mark.arrivals != waiter->mark.arrivals)
            return true;
    return false;
}

/* Gives whether any is still silent. */
static bool drop_those_alive(struct watched_mount *watched)
{
    bool is_any_silent = false;
    array_each(mount, watched) {
        if (mount_ping_state(mount->ping) == PING_OVER || has_any_run(mount))
            proxy_release(&mount->ping);
        is_any_silent |= mount->ping != NULL;
    }
    return is_any_silent;
}

void mount_waits_find(struct dump *dump, const struct inspected_process **processes)
{
    SCOPED(array_free) struct watched_mount *watched = NULL;
    array_each(process, processes)
        add_waiters(dump, &watched, *process);
    struct timespec pause = duration_to_timespec(POLL_INTERVAL);
    for (int64_t end = clock_now() + SILENCE; drop_those_alive(watched) && clock_now() < end;)
        nanosleep(&pause, NULL);
    array_each(mount, watched) {
        if (mount_ping_state(mount->ping) == PING_UNANSWERED)
            array_each(waiter, mount->waiters)
                waiter->entry->wait.mount = waiter->mount;
        proxy_release(&mount->ping);
        arrfree(mount->waiters);
    }
}
