#include "target/live/sockets.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/live/namespace.h"
#include "target/live/proc.h"
#include "target/live/unix_sockets.h"

struct socket_row {
    uint64_t inode;
    struct socket_facts facts;
    unsigned state; /* TCP_LISTEN and so on */
};

struct protocol {
    const char *kernel_prefix, *name;
    const char *files[2]; /* in /proc/PID/net */
};

struct socket_table {
    uint64_t namespace;
    const struct protocol *protocol;
    struct socket_row *rows; /* array, by inode */
};

static const struct protocol protocols[] = {
    [SOCKET_TCP] = {"TCP", "TCP", {"tcp", "tcp6"}},
    [SOCKET_UDP] = {"UDP", "UDP", {"udp", "udp6"}},
    [SOCKET_UNIX] = {"UNIX", "Unix", {NULL}},
};

/* Equal texts get equal pointers. NULL for an empty one. */
static const char *intern(struct sockets *sockets, const char *text)
{
    return *text ? interner_keep(&sockets->texts, text) : NULL;
}

static int compare_inodes(const void *left, const void *right)
{
    return COMPARE(((const struct socket_row *)left)->inode,
                   ((const struct socket_row *)right)->inode);
}

static int compare_addresses(const void *left_row, const void *right_row)
{
    const struct socket_facts *left = &((const struct socket_row *)left_row)->facts,
                              *right = &((const struct socket_row *)right_row)->facts;
    return COMPARE((uintptr_t)left->local, (uintptr_t)right->local)
               ?: COMPARE((uintptr_t)left->peer, (uintptr_t)right->peer);
}

static struct socket_row *find_row(struct socket_row *rows, struct socket_row wanted,
                                   int (*compare)(const void *, const void *))
{
    return rows ? bsearch(&wanted, rows, arrlenu(rows), sizeof *rows, compare) : NULL;
}

/* /proc prints an address as 32-bit words in the machine's byte order. An IPv4 address is shown as
 * such on an IPv6 socket too, so that both ends of a connection agree. */
static const char *intern_address(struct sockets *sockets, const char *hex, unsigned port)
{
    struct in6_addr address = {0};
    uint32_t *words = address.s6_addr32;
    int count = sscanf(hex, "%8x%8x%8x%8x", &words[0], &words[1], &words[2], &words[3]);
    char host[INET6_ADDRSTRLEN], text[sizeof host + sizeof "[]:4294967295"];
    bool is_ipv4 = count == 1 || IN6_IS_ADDR_V4MAPPED(&address);
    if (port == 0 || !inet_ntop(is_ipv4 ? AF_INET : AF_INET6,
                                is_ipv4 && count > 1 ? &words[3] : words, host, sizeof host))
        return NULL;
    snprintf(text, sizeof text, is_ipv4 ? "%s:%u" : "[%s]:%u", host, port);
    return intern(sockets, text);
}

/* A connection that is yet to be accepted has no inode. Nor has one that was closed, which is left
 * out. */
static void read_inet_file(struct sockets *sockets, struct socket_table *table, const char *path)
{
    SCOPED(stream_close) FILE *file = fopen(path, "re");
    for (char line[512]; file && fgets(line, sizeof line, file);) {
        char local[33], peer[33];
        unsigned local_port, peer_port;
        struct socket_row row = {0};
        if (sscanf(line, "%*d: %32[0-9A-F]:%x %32[0-9A-F]:%x %x %*s %*s %*s %*s %*s %" SCNu64,
                   local, &local_port, peer, &peer_port, &row.state, &row.inode) != 6 ||
            (row.inode == 0 && row.state != TCP_ESTABLISHED && row.state != TCP_SYN_RECV &&
             row.state != TCP_CLOSE_WAIT))
            continue;
        row.facts.local = intern_address(sockets, local, local_port);
        row.facts.peer = intern_address(sockets, peer, peer_port);
        row.facts.is_listening = row.state == TCP_LISTEN;
        arrput(table->rows, row);
    }
}

/* The listener that takes connections to an address, in rows that are sorted by address. With
 * SO_REUSEPORT there are several, and nothing shows which has a connection: `*inode` is then 0. */
static bool find_listener(struct sockets *sockets, struct socket_row *rows, const char *address,
                          uint64_t *inode)
{
    const char *port = strrchr(address, ':');
    char any_ipv4[32], any[32];
    snprintf(any_ipv4, sizeof any_ipv4, "0.0.0.0%s", port);
    snprintf(any, sizeof any, "[::]%s", port);
    const char *choices[] = {address, *address == '[' ? any : any_ipv4, any};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct socket_row wanted = {.facts.local = intern(sockets, choices[i])};
        const struct socket_row *row = find_row(rows, wanted, compare_addresses);
        if (!row || !row->facts.is_listening)
            continue;
        bool is_shared = (row > rows && !compare_addresses(row - 1, row)) ||
                         (row < &arrlast(rows) && !compare_addresses(row + 1, row));
        *inode = is_shared ? 0 : row->inode;
        return true;
    }
    return false;
}

/* A connection to an address of this namespace comes from that same address, or from loopback. */
static bool is_to_own_host(const struct socket_facts *facts)
{
    size_t host_length = (size_t)(strrchr(facts->peer, ':') - facts->peer);
    return text_starts_with(facts->peer, "127.") ||
           strncmp(facts->local, facts->peer, host_length + 1) == 0;
}

static void find_inet_peer(struct sockets *sockets, struct socket_row *rows, struct socket_row *row)
{
    struct socket_facts *facts = &row->facts;
    struct socket_row mirror = {.facts = {.local = facts->peer, .peer = facts->local}};
    const struct socket_row *peer = find_row(rows, mirror, compare_addresses);
    uint64_t ignored;
    facts->is_accepted = find_listener(sockets, rows, facts->local, &ignored);
    if (peer && peer->inode)
        facts->peer_inode = peer->inode;
    /* A listener whose queue is full leaves the handshake unanswered. */
    else if (peer || (row->state == TCP_SYN_SENT && is_to_own_host(facts)))
        facts->is_unaccepted = find_listener(sockets, rows, facts->peer, &facts->peer_inode);
}

static void read_inet_table(struct sockets *sockets, struct socket_table *table, pid_t tid)
{
    for (size_t i = 0; i < COUNT_OF(table->protocol->files); i++)
        read_inet_file(sockets, table,
                       proc_path("/proc/%d/net/%s", tid, table->protocol->files[i]).text);
    array_sort(table->rows, compare_addresses);
    array_each(row, table->rows)
        if (row->inode && row->facts.local && row->facts.peer)
            find_inet_peer(sockets, table->rows, row);
    array_sort(table->rows, compare_inodes);
}

static void read_unix_table(struct sockets *sockets, struct socket_table *table, pid_t tid)
{
    SCOPED(array_free) struct unix_socket *entries = unix_sockets_list(tid);
    array_each(entry, entries) {
        struct socket_facts facts = {.local = intern(sockets, entry->name),
                                     .peer_inode = entry->peer_inode ?: entry->listener_inode,
                                     .is_unaccepted = entry->listener_inode,
                                     .is_listening = entry->is_listening};
        arrput(table->rows, ((struct socket_row){entry->inode, .facts = facts}));
    }
    array_each(row, table->rows) {
        struct socket_row wanted = {.inode = row->facts.peer_inode};
        const struct socket_row *peer = find_row(table->rows, wanted, compare_inodes);
        row->facts.peer = peer && wanted.inode ? peer->facts.local : NULL;
        /* It has its listener's name, and a client seldom has one. */
        row->facts.is_accepted = entries[row - table->rows].is_stream && wanted.inode &&
                                 row->facts.local && !row->facts.peer;
    }
}

static struct socket_row *rows_of(struct sockets *sockets, pid_t tid,
                                  const struct protocol *protocol)
{
    uint64_t namespace = namespace_inode(tid, "net");
    if (!namespace)
        return NULL;
    array_each(table, sockets->tables)
        if (table->namespace == namespace && table->protocol == protocol)
            return table->rows;
    struct socket_table table = {namespace, protocol, NULL};
    (protocol->files[0] ? read_inet_table : read_unix_table)(sockets, &table, tid);
    arrput(sockets->tables, table);
    return table.rows;
}

struct socket_facts sockets_find(struct sockets *sockets, pid_t tid, int fd, uint64_t inode)
{
    char name[64] = "";
    if (getxattr(proc_path("/proc/%d/fd/%d", tid, fd).text, "system.sockprotoname", name,
                 sizeof name - 1) < 0)
        return (struct socket_facts){0};
    for (const struct protocol *it = protocols + SOCKET_TCP; it < protocols + COUNT_OF(protocols);
         it++) {
        if (!text_starts_with(name, it->kernel_prefix))
            continue;
        struct socket_row wanted = {.inode = inode};
        const struct socket_row *row = find_row(rows_of(sockets, tid, it), wanted, compare_inodes);
        struct socket_facts facts = row ? row->facts : wanted.facts;
        facts.protocol = (enum socket_protocol)(it - protocols);
        facts.name = it->name;
        return facts;
    }
    return (struct socket_facts){.name = intern(sockets, name)};
}

void sockets_clear(struct sockets *sockets)
{
    array_each(table, sockets->tables)
        arrfree(table->rows);
    arrfree(sockets->tables);
    interner_clear(&sockets->texts);
}
