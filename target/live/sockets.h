/* What a process's socket is connected to, from the tables of its network namespace. The socket
 * itself is never touched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/interner.h"
#include "profile/dump_wait.h"

/* The strings have not been through text_clean(), and last until sockets_clear(). */
struct socket_facts {
    enum socket_protocol protocol;
    const char *name;         /* "TCP", "UDP", "Unix", the kernel's name for another, or NULL */
    const char *local, *peer; /* addresses; NULL if there is none or it is unknown */
    uint64_t peer_inode;      /* of the other end if it is in the same namespace, else 0 */
    bool is_listening;
    bool is_accepted;   /* it is the server's end of a connection */
    bool is_unaccepted; /* the server has yet to accept it; `peer_inode` is the listener's, or 0 */
};

/* Each table is read when it is first needed. Start with a zeroed one. */
struct sockets {
    struct socket_table *tables; /* array */
    struct interner texts;
};

struct socket_facts sockets_find(struct sockets *sockets, pid_t tid, int fd, uint64_t inode);
void sockets_clear(struct sockets *sockets);
