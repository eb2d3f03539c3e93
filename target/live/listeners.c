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

/* The kernel walks a large hash table for each read, so reads get one part in this many of a core.
 */
enum { COST_DIVISOR = 200 };

struct listener_table {
    uint64_t namespace;
    pid_t member;     /* through which it is read */
    uint64_t *inodes; /* array */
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

static void read_table(struct listener_table *table, unsigned port)
{
    static const char *const files[] = {"tcp", "tcp6", "udp", "udp6"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        read_file(table, files[i], port);
}

static bool has_inode(const uint64_t *inodes, uint64_t wanted)
{
    array_each(inode, inodes)
        if (*inode == wanted)
            return true;
    return false;
}

bool listeners_refresh(struct listeners *listeners)
{
    if (clock_now() < listeners->next_read_at)
        return false;
    int64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool has_news = false;
    for (size_t i = arrlenu(listeners->tables); i-- > 0;) {
        struct listener_table *table = &listeners->tables[i];
        SCOPED(array_free) uint64_t *before = TAKE(table->inodes);
        if (namespace_inode(table->member, "net") != table->namespace) {
            arrdelswap(listeners->tables, i); /* until another of its processes is asked about */
            has_news = true;
            continue;
        }
        read_table(table, listeners->port);
        array_each(inode, table->inodes)
            has_news |= !has_inode(before, *inode);
    }
    listeners->next_read_at =
        clock_now() + COST_DIVISOR * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time);
    return has_news;
}

static const uint64_t *inodes_beside(struct listeners *listeners, pid_t pid)
{
    uint64_t namespace = namespace_inode(pid, "net");
    if (!namespace)
        return NULL;
    array_each(table, listeners->tables)
        if (table->namespace == namespace)
            return table->inodes;
    struct listener_table table = {namespace, pid, NULL};
    read_table(&table, listeners->port);
    arrput(listeners->tables, table);
    return table.inodes;
}

bool listeners_include(struct listeners *listeners, pid_t pid)
{
    /* Ours comes first, since we outlast the others in it and may always look at it. */
    if (!listeners->tables)
        inodes_beside(listeners, getpid());
    const uint64_t *inodes = inodes_beside(listeners, pid);
    SCOPED(array_free)
    int *fds = inodes ? proc_list(AT_FDCWD, proc_path("/proc/%d/fd", pid).text) : NULL;
    struct file_facts facts;
    array_each(fd, fds)
        if (open_file_facts(pid, *fd, &facts) && S_ISSOCK(facts.type) &&
            has_inode(inodes, facts.identity.inode))
            return true;
    return false;
}

bool listeners_exist(const struct listeners *listeners)
{
    array_each(table, listeners->tables)
        if (table->inodes)
            return true;
    return false;
}
