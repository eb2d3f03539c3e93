#include "target/live/listeners.h"

#include <inttypes.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "target/live/namespace.h"
#include "target/live/open_files.h"
#include "target/live/proc.h"

/* The kernel walks a large hash table for each read. So a table that has had a listener gets one
 * part in this many of a core, and all the others share as much. */
enum { COST_DIVISOR = 200 };

struct listener_table {
    uint64_t namespace;
    pid_t member;     /* through which it is read */
    pid_t holder;     /* the last that was found to have one of the sockets, or 0 */
    uint64_t *inodes; /* array */
    bool has_had_any;
    bool is_fresh; /* it was read in or since the last refresh */
    int64_t read_at, cost;
};

void listeners_clear(struct listeners *listeners)
{
    array_each(table, listeners->tables)
        arrfree(table->inodes);
    arrfree(listeners->tables);
}

static void read_file(struct listener_table *table, const char *name, unsigned wanted_port)
{
    bool is_tcp = *name == 't';
    SCOPED(stream_close)
    FILE *file = fopen(proc_path("/proc/%d/net/%s", table->member, name).text, "re");
    for (char line[512]; file && fgets(line, sizeof line, file);) {
        unsigned port, state;
        uint64_t inode;
        if (sscanf(line, "%*d: %*[0-9A-F]:%x %*s %x %*s %*s %*s %*s %*s %" SCNu64, &port, &state,
                   &inode) != 3)
            continue;
        /* Listeners come first, and a server may have a million connections after them. */
        if (is_tcp && state != TCP_LISTEN)
            return;
        if (port == wanted_port && (is_tcp || state == TCP_CLOSE))
            arrput(table->inodes, inode);
    }
}

static bool has_inode(const uint64_t *inodes, uint64_t wanted)
{
    array_each(inode, inodes)
        if (*inode == wanted)
            return true;
    return false;
}

/* Gives whether a listener is new. */
static bool read_table(struct listener_table *table, unsigned port)
{
    static const char *const files[] = {"tcp", "tcp6", "udp", "udp6"};
    SCOPED(array_free) uint64_t *before = TAKE(table->inodes);
    int64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        read_file(table, files[i], port);
    table->cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
    table->read_at = clock_now();
    table->is_fresh = true;
    table->has_had_any |= table->inodes != NULL;
    array_each(inode, table->inodes)
        if (!has_inode(before, *inode))
            return true;
    return false;
}

static bool is_in(const struct listener_table *table, pid_t pid)
{
    return namespace_inode(pid, "net") == table->namespace;
}

static bool is_due(const struct listeners *listeners, const struct listener_table *table)
{
    /* Ours is the first, and is where a server is most likely to appear. */
    bool has_own_share = table->has_had_any || table == listeners->tables;
    int64_t pause = COST_DIVISOR * table->cost * (has_own_share ? 1 : arrlen(listeners->tables));
    return clock_now() - table->read_at >= pause;
}

bool listeners_refresh(struct listeners *listeners)
{
    bool has_news = listeners->has_news;
    listeners->has_news = false;
    for (size_t i = arrlenu(listeners->tables); i-- > 0;) {
        struct listener_table *table = &listeners->tables[i];
        table->is_fresh = false;
        if (table->holder && !is_in(table, table->holder))
            table->holder = 0;
        else if (!is_due(listeners, table))
            continue;
        if (is_in(table, table->member)) {
            has_news |= read_table(table, listeners->port);
            continue;
        }
        arrfree(table->inodes);
        arrdelswap(listeners->tables, i); /* until another of its processes is asked about */
        has_news = true;
    }
    return has_news;
}

/* NULL if its namespace is unknown. Borrowed until the next call. */
static struct listener_table *table_of(struct listeners *listeners, pid_t pid)
{
    uint64_t namespace = namespace_inode(pid, "net");
    if (!namespace)
        return NULL;
    array_each(table, listeners->tables)
        if (table->namespace == namespace)
            return table;
    arrput(listeners->tables, ((struct listener_table){.namespace = namespace, .member = pid}));
    read_table(&arrlast(listeners->tables), listeners->port);
    return &arrlast(listeners->tables);
}

/* `has_sockets` is set if it has any socket at all. */
static bool holds_listener(const struct listener_table *table, pid_t pid, bool *has_sockets)
{
    SCOPED(array_free) int *fds = proc_list(AT_FDCWD, proc_path("/proc/%d/fd", pid).text);
    struct file_facts facts;
    array_each(fd, fds) {
        if (!open_file_facts(pid, *fd, &facts) || !S_ISSOCK(facts.type))
            continue;
        *has_sockets = true;
        if (has_inode(table->inodes, facts.identity.inode))
            return true;
    }
    return false;
}

bool listeners_include(struct listeners *listeners, pid_t pid, bool is_young)
{
    /* Ours comes first, since we outlast the others in it and may always look at it. */
    if (!listeners->tables)
        table_of(listeners, getpid());
    struct listener_table *table = table_of(listeners, pid);
    bool may_reread = table && is_young && !table->is_fresh, has_sockets = false;
    if (!table || !(table->inodes || may_reread))
        return false;
    bool holds = holds_listener(table, pid, &has_sockets);
    if (!holds && has_sockets && may_reread) {
        if (!is_in(table, table->member))
            table->member = pid;
        listeners->has_news |= read_table(table, listeners->port);
        holds = holds_listener(table, pid, &has_sockets);
    }
    if (holds)
        table->holder = pid;
    return holds;
}

bool listeners_exist(const struct listeners *listeners)
{
    array_each(table, listeners->tables)
        if (table->inodes)
            return true;
    return false;
}
