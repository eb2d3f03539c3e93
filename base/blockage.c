#include "base/blockage.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/duration.h"
#include "base/scope.h"

/* At this many blockages nothing more is read, since each costs a process that may never end. */
enum { MOST_BLOCKAGES = 240, MOST_WARNINGS = 16 };

/* A process with this many blocked pages is not read at all, since each costs a proxy. */
enum { MOST_PAGES = 8 };

/* A slow disk or a large fork() blocks us for a moment, and is no news. */
#define WARNING_AGE (200 * MILLISECOND)
#define WARNING_INTERVAL (10 * MINUTE)

struct entry {
    struct blockage blockage;
    struct proxy *proxy;
    int64_t since;
};

struct warning {
    struct blockage blockage;
    int64_t noted_at;
    bool is_due;
};

static struct entry entries[MOST_BLOCKAGES];
static _Atomic size_t count;
static struct warning warnings[MOST_WARNINGS];
static _Atomic uint64_t recoveries;
static _Thread_local uint64_t failures;
static pthread_mutex_t mutex;

static void reset(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&mutex, &attributes);
    count = 0;
}

__attribute__((constructor)) static void install_hooks(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

/* With signals blocked, so that a handler can take the lock too. */
static sigset_t lock(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&mutex);
    return before;
}

static void unlock(const sigset_t *before)
{
    pthread_mutex_unlock(&mutex);
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

#define LOCKED SCOPED(unlock) __attribute__((unused)) sigset_t mask_ = lock()

static bool is(const struct blockage *blockage, enum blockage_kind kind, uint64_t id)
{
    return blockage->kind == kind && blockage->id == id;
}

static void note_warning(struct blockage noted, int64_t now)
{
    if (noted.kind == BLOCKAGE_FILE_PAGES)
        noted.kind = BLOCKAGE_MOUNT;
    struct warning *unused = NULL;
    for (struct warning *warning = warnings; warning < warnings + MOST_WARNINGS; warning++) {
        if (!warning->is_due && (!warning->noted_at || now - warning->noted_at > WARNING_INTERVAL))
            unused = unused ? unused : warning;
        else if (is(&warning->blockage, noted.kind, noted.id))
            return;
    }
    if (unused)
        *unused = (struct warning){noted, now, true};
}

static void remove_at(size_t position)
{
    proxy_release(&entries[position].proxy);
    entries[position] = entries[--count];
    recoveries++;
}

static void remove_ended(void)
{
    if (proxy_urgency() == URGENCY_HOLD)
        return;
    int64_t now = clock_now();
    for (size_t i = count; i-- > 0;) {
        if (!proxy_is_busy(entries[i].proxy))
            remove_at(i);
        else if (now - entries[i].since >= WARNING_AGE)
            note_warning(entries[i].blockage, now);
    }
}

struct blockage blockage_of_file(uint64_t device, const char *path)
{
    struct blockage blockage = {.kind = BLOCKAGE_MOUNT, .id = device};
    snprintf(blockage.path, sizeof blockage.path, "%s", path);
    return blockage;
}

int64_t blockage_limit(enum blockage_kind kind)
{
    if (proxy_urgency() == URGENCY_HOLD)
        return 500 * MICROSECOND;
    /* After the first blockage a command must hurry, as there may be many more. */
    if (proxy_urgency() == URGENCY_NONE && !count)
        return 500 * MILLISECOND;
    return kind == BLOCKAGE_MOUNT ? 100 * MILLISECOND : 10 * MILLISECOND;
}

void blockage_add(struct proxy **proxy, struct blockage blockage)
{
    LOCKED;
    failures++;
    int64_t now = clock_now(), waited = blockage_limit(blockage.kind);
    if (waited >= WARNING_AGE)
        note_warning(blockage, now);
    if (count < MOST_BLOCKAGES)
        entries[count++] = (struct entry){blockage, TAKE(*proxy), now - waited};
}

bool blockage_exists(enum blockage_kind kind, uint64_t id)
{
    if (!count)
        return false;
    LOCKED;
    remove_ended();
    for (size_t i = 0; i < count; i++)
        if (is(&entries[i].blockage, kind, id))
            return true;
    return count == MOST_BLOCKAGES;
}

size_t blockage_readable_size(pid_t pid, uint64_t address, size_t size)
{
    if (!count)
        return size;
    LOCKED;
    remove_ended();
    if (count == MOST_BLOCKAGES)
        return 0;
    for (size_t i = 0, pages = 0; i < count; i++) {
        const struct blockage *found = &entries[i].blockage;
        bool is_page = is(found, BLOCKAGE_PAGE, (uint64_t)pid);
        if (is(found, BLOCKAGE_MAP_LOCK, (uint64_t)pid) || (pages += is_page) == MOST_PAGES)
            return 0;
        if (is_page && found->end > address)
            size = MIN(size, MAX(found->start, address) - address);
    }
    return size;
}

bool blockage_call(struct proxy **proxy, proxy_function *function, struct proxy_fds *fds,
                   struct blockage blockage)
{
    if (!*proxy || blockage_exists(blockage.kind, blockage.id)) {
        failures++;
        return false;
    }
    enum proxy_result result = proxy_call(*proxy, function, fds, blockage_limit(blockage.kind));
    /* A private proxy that spins or dies has been done in by its input, and will be again. */
    if (result == PROXY_BLOCKED || (result == PROXY_BUSY && !proxy_is_private(*proxy)))
        blockage_add(proxy, blockage);
    else if (result == PROXY_DIED && !proxy_is_private(*proxy))
        failures++;
    return result == PROXY_DONE;
}

void blockage_forget_process(pid_t pid)
{
    if (!count)
        return;
    LOCKED;
    remove_ended();
    for (size_t i = count; i-- > 0;)
        if (is(&entries[i].blockage, BLOCKAGE_PAGE, (uint64_t)pid) ||
            is(&entries[i].blockage, BLOCKAGE_MAP_LOCK, (uint64_t)pid))
            remove_at(i);
}

uint64_t blockage_failures(void)
{
    return failures;
}

void blockage_count_failure(void)
{
    failures++;
}

uint64_t blockage_recoveries(void)
{
    if (count) {
        LOCKED;
        remove_ended();
    }
    return recoveries;
}

static bool take_warning(struct blockage *blockage)
{
    LOCKED;
    remove_ended();
    for (struct warning *warning = warnings; warning < warnings + MOST_WARNINGS; warning++) {
        if (warning->is_due) {
            warning->is_due = false;
            *blockage = warning->blockage;
            return true;
        }
    }
    return false;
}

void blockage_warn(const struct warner *warner)
{
    for (struct blockage found; take_warning(&found);) {
        if (found.kind == BLOCKAGE_MOUNT)
            warner_say(warner,
                       "the mount that holds %s does not answer, so names and callers from its "
                       "files are missing until it does; check its server or disk",
                       found.path);
        else if (found.kind == BLOCKAGE_MAP_LOCK)
            warner_say(warner,
                       "the memory-map lock of process %" PRIu64 " is held for long, and some "
                       "stacks are missing meanwhile; 'stacktap dump --kernel' may show by whom",
                       found.id);
        else
            warner_say(warner,
                       "the page at 0x%" PRIx64 " of process %" PRIu64 " does not come in, so "
                       "stacks that need it are cut; check the mount, swap device or userfaultfd "
                       "handler behind it",
                       found.start, found.id);
    }
}

static bool has_young_entry(void)
{
    LOCKED;
    remove_ended();
    for (size_t i = 0; i < count; i++)
        if (clock_now() - entries[i].since < WARNING_AGE)
            return true;
    return false;
}

void blockage_warn_finally(const struct warner *warner)
{
    while (count && has_young_entry())
        nanosleep(&(struct timespec){.tv_nsec = 10 * MILLISECOND}, NULL);
    blockage_warn(warner);
}
