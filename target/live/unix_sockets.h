/* The Unix sockets of a network namespace. Only sock_diag tells their peers; /proc does not. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

struct unix_socket {
    uint64_t inode, peer_inode;
    uint64_t listener_inode; /* of the socket in whose queue it waits to be accepted, or 0 */
    bool is_listening, is_stream;
    char name[sizeof(struct sockaddr_un)]; /* empty if it has none; "@name" if it is abstract */
};

/* Those in the thread's namespace, by inode, as an array that the caller frees. Empty if the kernel
 * lacks unix_diag, or if the namespace is another and we may not enter it. */
struct unix_socket *unix_sockets_list(pid_t tid);
