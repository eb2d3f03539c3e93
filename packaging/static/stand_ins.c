/* What the static program has in place of those glibc functions that load the host's shared
 * libraries, which would have to be of the very glibc that it was built with. packaging.mk sends
 * each call of NAME here, with the linker's --wrap. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <grp.h>
#include <langinfo.h>
#include <locale.h>
#include <netdb.h>
#include <pwd.h>
#include <string.h>

#include "base/memory.h"
#include "base/scope.h"

#define STAND_IN(name) __typeof__(name) static_##name __asm__("__wrap_" #name)
#define ORIGINAL(name) __typeof__(name) original_##name __asm__("__real_" #name)

STAND_IN(getgrnam);
STAND_IN(getpwnam);
STAND_IN(getpwuid);
STAND_IN(getaddrinfo);
STAND_IN(freeaddrinfo);
STAND_IN(gai_strerror);
STAND_IN(getprotobynumber);
STAND_IN(getservbyname);
STAND_IN(dlopen);
STAND_IN(setlocale);
ORIGINAL(setlocale);

struct group *static_getgrnam(const char *name)
{
    SCOPED(stream_close) FILE *groups = fopen("/etc/group", "re");
    for (struct group *group; groups && (group = fgetgrent(groups));)
        if (strcmp(group->gr_name, name) == 0)
            return group;
    return NULL;
}

/* By name, or else by number. */
static struct passwd *find_user(const char *name, uid_t uid)
{
    SCOPED(stream_close) FILE *users = fopen("/etc/passwd", "re");
    for (struct passwd *user; users && (user = fgetpwent(users));)
        if (name ? strcmp(user->pw_name, name) == 0 : user->pw_uid == uid)
            return user;
    return NULL;
}

struct passwd *static_getpwnam(const char *name)
{
    return find_user(name, 0);
}

struct passwd *static_getpwuid(uid_t uid)
{
    return find_user(NULL, uid);
}

/* Knows addresses, "localhost" and port numbers. */
int static_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    struct answer {
        struct addrinfo info;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } *answer = NEW(struct answer);
    struct addrinfo *info = &answer->info;
    in_port_t number = htons(port ? (uint16_t)strtoul(port, NULL, 10) : 0);
    answer->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = number};
    answer->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = number};
    if (!host || strcmp(host, "localhost") == 0)
        host = "127.0.0.1";
    if (inet_aton(host, &answer->v4.sin_addr)) {
        *info = (struct addrinfo){.ai_addr = (void *)&answer->v4, .ai_addrlen = sizeof answer->v4};
    } else if (inet_pton(AF_INET6, host, &answer->v6.sin6_addr) == 1) {
        *info = (struct addrinfo){.ai_addr = (void *)&answer->v6, .ai_addrlen = sizeof answer->v6};
    } else {
        free(answer);
        return EAI_NONAME;
    }
    info->ai_family = info->ai_addr->sa_family;
    info->ai_socktype = hints ? hints->ai_socktype : 0;
    *found = info;
    return 0;
}

void static_freeaddrinfo(struct addrinfo *found)
{
    free(found);
}

const char *static_gai_strerror(int failure)
{
    (void)failure;
    return "the static build looks up no host names; give an IP address";
}

/* Only libevent's resolver asks for these two, and we hand it a socket that listens already. */
struct protoent *static_getprotobynumber(int number)
{
    (void)number;
    return NULL;
}

struct servent *static_getservbyname(const char *name, const char *protocol)
{
    (void)name, (void)protocol;
    return NULL;
}

/* For libbfd's linker plugins, and libdw's own debuginfod client. We use neither. */
void *static_dlopen(const char *path, int flags)
{
    (void)path, (void)flags;
    return NULL;
}

/* glibc converts every character set but ASCII and UTF-8 with a shared library. */
char *static_setlocale(int category, const char *locale)
{
    char *name = original_setlocale(category, locale);
    bool is_built_in = !locale || strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    return is_built_in ? name : original_setlocale(category, "C");
}
