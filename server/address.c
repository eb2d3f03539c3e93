#include "server/address.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

#define UNIX_PREFIX "unix:"

bool address_parse(const char *text, struct address *address, struct error *error)
{
    address->file.path = text_starts_with(text, UNIX_PREFIX) ? text + strlen(UNIX_PREFIX) : NULL;
    if (address->file.path)
        return socket_file_check_path(address->file.path, error);
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    const char *host = colon ? text : "127.0.0.1";
    size_t length = colon ? (size_t)(colon - text) : strlen(host);
    bool has_brackets = length >= 2 && host[0] == '[' && host[length - 1] == ']';
    if (has_brackets) {
        host++;
        length -= 2;
    }
    unsigned long number = strtoul(port, NULL, 10);
    if (!*port || port[strspn(port, "0123456789")] || number > UINT16_MAX || length == 0 ||
        length >= sizeof address->host || (!has_brackets && memchr(host, ':', length)))
        return error_set(error,
                         "'%s' is no address; write 127.0.0.1:PORT, [::1]:PORT, 0.0.0.0:PORT "
                         "for every interface, or unix:PATH",
                         text);
    snprintf(address->host, sizeof address->host, "%.*s", (int)length, host);
    snprintf(address->port, sizeof address->port, "%lu", number);
    return true;
}

char *address_show(const struct address *address)
{
    if (address->file.path)
        return memory_format(UNIX_PREFIX "%s", address->file.path);
    return strchr(address->host, ':') ? memory_format("[%s]:%s", address->host, address->port)
                                      : memory_format("%s:%s", address->host, address->port);
}

static void note_binding(struct address *address, int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound = {.v6 = {0}};
    getsockname(fd, &bound.any, &(socklen_t){sizeof bound});
    bool is_v4 = bound.any.sa_family == AF_INET;
    address->is_loopback = is_v4 ? ntohl(bound.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                 : IN6_IS_ADDR_LOOPBACK(&bound.v6.sin6_addr);
    snprintf(address->port, sizeof address->port, "%d",
             ntohs(is_v4 ? bound.v4.sin_port : bound.v6.sin6_port));
}

int address_listen(struct address *address, const struct stat *store, struct error *error)
{
    if (address->file.path)
        return socket_file_listen(&address->file, store, error);
    SCOPED(pointer_free) char *shown = address_show(address);
    struct addrinfo *found;
    int failure = getaddrinfo(address->host, address->port,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure) {
        error_format(error, "cannot listen on %s: %s", shown, gai_strerror(failure));
        return -1;
    }
    SCOPED(fd_close)
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool listens = fd >= 0 &&
                   setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    if (listens)
        note_binding(address, fd);
    else
        error_format(error, "cannot listen on %s: %s; choose another address with --listen", shown,
                     strerror(errno));
    freeaddrinfo(found);
    return listens ? fd_take(&fd) : -1;
}
