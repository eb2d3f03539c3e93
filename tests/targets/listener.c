/* listener FAMILY PORT: listens on loopback. FAMILY is tcp, tcp6 or udp; or client, to connect to
 * that port by TCP; or late, for tcp once it has been sent a line. */
#include <arpa/inet.h>

#include "target.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const char *family = argv[1];
    prctl(PR_SET_NAME, family);
    if (!strcmp(family, "late")) {
        say_ready();
        await_line();
    }
    uint16_t port = htons((uint16_t)strtol(argv[2], NULL, 10));
    struct sockaddr_in four = {AF_INET, port, {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_in6 six = {AF_INET6, port, 0, IN6ADDR_LOOPBACK_INIT, 0};
    int is_six = !strcmp(family, "tcp6"), is_udp = !strcmp(family, "udp");
    int fd = socket(is_six ? AF_INET6 : AF_INET, is_udp ? SOCK_DGRAM : SOCK_STREAM, 0);
    const struct sockaddr *address = is_six ? (void *)&six : (void *)&four;
    socklen_t size = is_six ? sizeof six : sizeof four;
    if (!strcmp(family, "client") ? connect(fd, address, size) != 0
                                  : bind(fd, address, size) != 0 || (!is_udp && listen(fd, 8) != 0))
        return 1;
    say_ready();
    await_end();
}
