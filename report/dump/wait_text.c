#include "report/dump/wait_text.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "base/text.h"

enum { MOST_NAMED_SIGNALS = 6 };

enum condition {
    ALWAYS,
    IF_REFUSED,
    IF_LOCK,
    IF_READERS,
    IF_SEVERAL,
    IF_PIPE,
    IF_FILE,
    IF_DESCRIPTOR,
    IF_ENDLESS,
    IF_LENGTH
};

static bool holds(enum condition condition, const struct dump_wait *wait)
{
    const bool truths[] = {
        [ALWAYS] = true,
        [IF_REFUSED] = wait->is_refused,
        [IF_LOCK] = wait->is_lock,
        [IF_READERS] = wait->count > 0,
        [IF_SEVERAL] = wait->count > 1,
        [IF_PIPE] = wait->on.type == OBJECT_PIPE,
        [IF_FILE] = wait->on.type == OBJECT_FILE,
        [IF_DESCRIPTOR] = wait->on.type == OBJECT_STREAM,
        [IF_ENDLESS] = !wait->is_timed,
        [IF_LENGTH] = wait->duration >= 0,
    };
    return truths[condition];
}

#define ANY_KIND WAIT_NONE

/* The first row that fits a wait gives its phrase. $o stands for the object, and a row that has it
 * fits only if the object is known. $c is the system call, $n the count, $s the count's plural
 * ending, $d the duration, and $l the file lock that is wanted. */
static const struct phrase {
    enum wait_operation operation;
    enum wait_kind kind;
    const char *text;
    enum condition condition;
} phrases[] = {
    {OPERATION_FUTEX, WAIT_MUTEX,
     "for a priority-inheriting mutex that the kernel found deadlocked or abandoned", IF_REFUSED},
    {OPERATION_FUTEX, WAIT_MUTEX, "for mutex $o", ALWAYS},
    {OPERATION_FUTEX, WAIT_RWLOCK, "for rwlock $o, held by $n reader$s whom it does not record",
     IF_READERS},
    {OPERATION_FUTEX, WAIT_RWLOCK, "for rwlock $o", ALWAYS},
    {OPERATION_FUTEX, WAIT_STDIO_LOCK, "for stdio lock of $o", ALWAYS},
    {OPERATION_FUTEX, WAIT_JOIN, "to join a thread", ALWAYS},
    {OPERATION_FUTEX, WAIT_CONDITION, "on condition variable $o", ALWAYS},
    {OPERATION_FUTEX, WAIT_CONDITION, "on a condition variable", ALWAYS},
    {OPERATION_FUTEX, WAIT_SEMAPHORE, "on semaphore $o", ALWAYS},
    {OPERATION_FUTEX, ANY_KIND, "for internal lock $o", IF_LOCK},
    {OPERATION_FUTEX, ANY_KIND, "on futex $o", ALWAYS},
    {OPERATION_FUTEX, ANY_KIND, "for a futex", ALWAYS},
    {OPERATION_ONCE, ANY_KIND, "for the one-time initialisation guarded by $o", ALWAYS},
    {OPERATION_ONCE, ANY_KIND, "for a one-time initialisation", ALWAYS},
    {OPERATION_LOCK_FILE, ANY_KIND, "for $l lock on $o", ALWAYS},
    {OPERATION_READ, ANY_KIND, "to read from an empty pipe", IF_PIPE},
    {OPERATION_READ, WAIT_PIPE, "to read from the empty FIFO $o", ALWAYS},
    {OPERATION_READ, WAIT_TERMINAL, "to read from terminal $o", ALWAYS},
    {OPERATION_READ, ANY_KIND, "to read from $o", ALWAYS},
    {OPERATION_WRITE, ANY_KIND, "to write to a full pipe", IF_PIPE},
    {OPERATION_WRITE, WAIT_PIPE, "to write to the full FIFO $o", ALWAYS},
    {OPERATION_WRITE, WAIT_TERMINAL, "to write to terminal $o", ALWAYS},
    {OPERATION_WRITE, ANY_KIND, "to write to $o", ALWAYS},
    {OPERATION_OPEN_FIFO, ANY_KIND, "for the other end of FIFO $o to be opened", ALWAYS},
    {OPERATION_CALL, ANY_KIND, "in $c on $o", ALWAYS},
    {OPERATION_ACCEPT, ANY_KIND, "for a connection on $o", IF_DESCRIPTOR},
    {OPERATION_ACCEPT, ANY_KIND, "for a connection to a $o", ALWAYS},
    {OPERATION_CONNECT, ANY_KIND, "to connect a $o", ALWAYS},
    {OPERATION_RECEIVE, ANY_KIND, "to receive on $o", IF_DESCRIPTOR},
    {OPERATION_RECEIVE, ANY_KIND, "to receive on a $o", ALWAYS},
    {OPERATION_SEND, ANY_KIND, "to send on a $o", ALWAYS},
    {OPERATION_SOCKET_CALL, ANY_KIND, "in $c on a $o", ALWAYS},
    {OPERATION_POLL, ANY_KIND, "in $c on $n descriptor$s", ALWAYS},
    {OPERATION_EPOLL, ANY_KIND, "in $c on $n descriptor$s", ALWAYS},
    {OPERATION_DEQUEUE, ANY_KIND, "to receive from message queue $o", IF_FILE},
    {OPERATION_DEQUEUE, ANY_KIND, "to receive from $o", ALWAYS},
    {OPERATION_ENQUEUE, ANY_KIND, "to send to message queue $o", IF_FILE},
    {OPERATION_ENQUEUE, ANY_KIND, "to send to $o", ALWAYS},
    {OPERATION_SEMOP, ANY_KIND, "on $o", ALWAYS},
    {OPERATION_WAIT_CHILD, ANY_KIND, "for any of $n children", IF_SEVERAL},
    {OPERATION_WAIT_CHILD, ANY_KIND, "for a child", ALWAYS},
    {OPERATION_VFORK, ANY_KIND, "for its vfork child to exec or exit", ALWAYS},
    {OPERATION_SLEEP, ANY_KIND, "in a sleep with no end", IF_ENDLESS},
    {OPERATION_SLEEP, ANY_KIND, "in a sleep of $d", IF_LENGTH},
    {OPERATION_SLEEP, ANY_KIND, "in a sleep", ALWAYS},
    {OPERATION_SLEEP_UNTIL, ANY_KIND, "in a sleep until a set time", ALWAYS},
    {OPERATION_WAIT_SIGNAL, ANY_KIND, "for $o", ALWAYS},
    {OPERATION_WAIT_SIGNAL, ANY_KIND, "for a signal", ALWAYS},
    {OPERATION_SIGNAL_STOP, ANY_KIND, "for SIGCONT, having been stopped", ALWAYS},
    {OPERATION_PTRACE_STOP, ANY_KIND, "for its tracer to resume it", ALWAYS},
    {OPERATION_FROZEN, ANY_KIND, "for its cgroup to be thawed", ALWAYS},
    {OPERATION_GIL, ANY_KIND, "for the GIL", ALWAYS},
    {OPERATION_LOCK, ANY_KIND, "for Lock $o", ALWAYS},
    {OPERATION_RLOCK, ANY_KIND, "for RLock $o", ALWAYS},
    {OPERATION_LIBRARY_CALL, ANY_KIND, "in $o", ALWAYS},
    {OPERATION_JAVA_LOCK, ANY_KIND, "for $o", ALWAYS},
    {OPERATION_GC, ANY_KIND, "for the garbage collector", ALWAYS},
    {OPERATION_KERNEL_WORK, ANY_KIND, "in the kernel, which runs it for the process's I/O", ALWAYS},
};

static char *socket_text(const struct wait_object *socket)
{
    if (!socket->name)
        return memory_copy_text("socket");
    if (socket->peer)
        return memory_format("%s socket to %s", socket->name, socket->peer);
    if (socket->local)
        return memory_format("%s socket %s %s", socket->name,
                             socket->is_listening ? "listening on" : "at", socket->local);
    return memory_format("%s socket", socket->name);
}

/* NULL if there are none, or too many to be worth listing. */
static char *signals_text(uint64_t set)
{
    char *text = NULL;
    for (int number = 1; number < NSIG && __builtin_popcountll(set) <= MOST_NAMED_SIGNALS;
         number++) {
        if (!(set >> (number - 1) & 1))
            continue;
        const char *name = sigabbrev_np(number), *separator = text ? " or " : "";
        if (name)
            memory_append(&text, "%sSIG%s", separator, name);
        else
            memory_append(&text, "%ssignal %d", separator, number);
    }
    return text;
}

static char *object_text(const struct wait_object *object)
{
    switch (object->type) {
    case OBJECT_ADDRESS:
        return memory_format("0x%" PRIx64, object->number);
    case OBJECT_STREAM:
        return memory_format("descriptor %d", (int)object->number);
    case OBJECT_SOCKET:
        return socket_text(object);
    case OBJECT_SIGNALS:
        return signals_text(object->number);
    case OBJECT_SEMAPHORE_SET:
        return memory_format("System V semaphore set %d", (int)object->number);
    case OBJECT_MESSAGE_QUEUE:
        return memory_format("System V message queue %d", (int)object->number);
    default:
        return object->name ? memory_copy_text(object->name) : NULL;
    }
}

char *wait_text_object(const struct dump_wait *wait)
{
    const char *address = wait->on.peer ?: wait->on.local;
    bool is_socket_operation =
        wait->operation >= OPERATION_ACCEPT && wait->operation <= OPERATION_SOCKET_CALL;
    return address && is_socket_operation ? memory_copy_text(address) : object_text(&wait->on);
}

static const char *lock_mode_text(struct file_lock_mode mode)
{
    static const char *const texts[FILE_LOCK_FAMILY_COUNT][2] = {
        [FILE_LOCK_FLOCK] = {"a shared flock", "an exclusive flock"},
        [FILE_LOCK_POSIX] = {"a shared POSIX", "an exclusive POSIX"},
        [FILE_LOCK_OFD] = {"a shared OFD", "an exclusive OFD"},
    };
    return texts[mode.family][mode.is_exclusive];
}

static char *expand(const char *pattern, const struct dump_wait *wait, const char *object)
{
    char *text = NULL;
    for (const char *mark; (mark = strchr(pattern, '$')); pattern = mark + 2) {
        int length = (int)(mark - pattern);
        if (mark[1] == 'n')
            memory_append(&text, "%.*s%zu", length, pattern, wait->count);
        else if (mark[1] == 'd')
            memory_append(&text, "%.*s%s", length, pattern, duration_show(wait->duration).text);
        else if (mark[1] == 's')
            memory_append(&text, "%.*s%s", length, pattern, text_plural((long long)wait->count));
        else if (mark[1] == 'l')
            memory_append(&text, "%.*s%s", length, pattern, lock_mode_text(wait->wanted_lock));
        else
            memory_append(&text, "%.*s%s", length, pattern, mark[1] == 'c' ? wait->call : object);
    }
    memory_append(&text, "%s", pattern);
    return text;
}

static char *call_phrase(const struct dump_wait *wait)
{
    if (wait->call && strcmp(wait->call, "restart_syscall") == 0)
        return memory_copy_text("in an unknown call, resumed after a stop");
    if (wait->call)
        return memory_format("in %s", wait->call);
    if (wait->call_number < 0)
        return memory_copy_text("outside any known system call");
    return memory_format("in system call %ld", wait->call_number);
}

static char *operation_phrase(const struct dump_wait *wait)
{
    SCOPED(pointer_free) char *object = object_text(&wait->on);
    for (const struct phrase *row = phrases; row < phrases + COUNT_OF(phrases); row++)
        if (row->operation == wait->operation &&
            (row->kind == ANY_KIND || row->kind == wait->kind) && holds(row->condition, wait) &&
            (object || !strstr(row->text, "$o")))
            return expand(row->text, wait, object);
    return call_phrase(wait);
}

char *wait_text_mount(const struct wait_mount *mount)
{
    return memory_format("%s (%s)", mount->point, mount->type);
}

/* Outside a call, only a page fault waits for a mount. */
static char *mount_phrase(const struct dump_wait *wait)
{
    SCOPED(pointer_free) char *mount = wait_text_mount(&wait->mount);
    SCOPED(pointer_free) char *object = wait->mount.is_inferred ? NULL : wait_text_object(wait);
    SCOPED(pointer_free)
    char *call = wait->call_number < 0 ? memory_copy_text("in a page fault") : call_phrase(wait);
    return memory_format("%s%s%s, for the mount %s, which does not answer", call,
                         object ? " on " : "", object ?: "", mount);
}

/* In D state a thread waits for something in the kernel, whatever its call is meant to wait for.
 * The exception is vfork(), which always waits in that state. */
char *wait_text_phrase(const struct dump_wait *wait)
{
    if (wait->mount.point)
        return mount_phrase(wait);
    if (wait->kind != WAIT_DISK)
        return operation_phrase(wait);
    SCOPED(pointer_free) char *object = wait_text_object(wait);
    SCOPED(pointer_free)
    char *call = wait->operation == OPERATION_VFORK ? operation_phrase(wait) : call_phrase(wait);
    return memory_format("uninterruptibly %s%s%s (kernel function %s)", call, object ? " on " : "",
                         object ?: "", wait->kernel_function ?: "unknown");
}

static char *polled_text(const struct polled_descriptor *polled)
{
    static const char *const purposes[2][2] = {{"", " to write"},
                                               {" to read", " to read or write"}};
    SCOPED(pointer_free) char *object = object_text(&polled->object);
    return memory_format("descriptor %d%s: %s", polled->fd,
                         purposes[polled->for_reading][polled->for_writing], object ?: "closed");
}

static char *held_lock_text(const struct held_file_lock *lock)
{
    char *text = memory_format("process %d holds %s lock through descriptor %d", lock->pid,
                               lock_mode_text(lock->mode), lock->fd);
    if (lock->taker <= 0)
        memory_append(&text, "; another process took it");
    else if (lock->taker != lock->pid)
        memory_append(&text, "; process %d took it%s", lock->taker,
                      lock->taker_has_exited ? " and has exited" : "");
    return text;
}

static char *processes_text(const struct named_processes *list)
{
    char *text = memory_format("process%s", list->count > 1 ? "es" : "");
    size_t listed = MIN(list->count, COUNT_OF(list->first));
    for (size_t i = 0; i < listed; i++) {
        memory_append(&text, "%s %d", i ? "," : "", list->first[i].pid);
        if (list->first[i].name)
            memory_append(&text, " \"%s\"", list->first[i].name);
    }
    if (list->count > listed)
        memory_append(&text, " and %zu more", list->count - listed);
    return text;
}

char *wait_text_doubt(const struct dump_wait *wait)
{
    if (!wait->unreadable.count)
        return NULL;
    SCOPED(pointer_free) char *processes = processes_text(&wait->unreadable);
    return memory_format("%s, which stacktap may not inspect, could have the pipe's other end%s",
                         processes, wait->holders ? " too" : "");
}

static void add_other_end(const struct dump_wait *wait, char ***lines)
{
    if (wait->unreadable.count)
        arrput(*lines, wait_text_doubt(wait));
    if (wait->is_unaccepted && !wait->holders)
        arrput(*lines, memory_copy_text("the connection has not been accepted yet"));
    SCOPED(pointer_free) char *peers = wait->peers.count ? processes_text(&wait->peers) : NULL;
    if (peers || wait->has_unseen_peer)
        arrput(*lines, memory_format("the %s is with %s",
                                     wait->is_unaccepted ? "listener" : "socket's other end",
                                     peers ?: "a local process that stacktap cannot inspect"));
}

char **wait_text_details(const struct dump_wait *wait)
{
    char **lines = NULL;
    array_each(polled, wait->polled)
        arrput(lines, polled_text(polled));
    if (wait->polled && wait->count > arrlenu(wait->polled))
        arrput(lines, memory_format("and %zu more", wait->count - arrlenu(wait->polled)));
    array_each(lock, wait->held_locks)
        arrput(lines, held_lock_text(lock));
    add_other_end(wait, &lines);
    SCOPED(pointer_free) char *signals = signals_text(wait->ending_signals);
    if (wait->ending_signals)
        arrput(lines, memory_format("its handler of %s may end this", signals ?: "a signal"));
    if (wait->mount.is_inferred)
        arrput(lines, memory_copy_text("the kernel does not show which file it is, but no other "
                                       "FUSE or network mount fits"));
    if (wait->operation == OPERATION_SLEEP_UNTIL && wait->duration > 0)
        arrput(lines, memory_format("%s to go", duration_show(wait->duration).text));
    return lines;
}

const char *wait_text_before_holders(const struct dump_wait *wait)
{
    if (wait->is_unaccepted)
        return wait->kind == WAIT_POLL ? ", for a connection not yet accepted by "
                                       : ", not yet accepted by ";
    switch (wait->kind) {
    case WAIT_POLL:
        return ", for a socket whose other end is with ";
    case WAIT_PIPE:
    case WAIT_SOCKET:
        return ", whose other end is with ";
    case WAIT_JOIN:
    case WAIT_CHILD:
        return ": ";
    case WAIT_DISK: /* only a vfork() has a holder */
        return "; the child is ";
    default:
        return ", held by ";
    }
}
