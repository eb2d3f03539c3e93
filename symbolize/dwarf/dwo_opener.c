#include "symbolize/dwarf/dwo_opener.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "arch/machine.h"
#include "base/fd_passing.h"
#include "base/parse_child.h"
#include "base/regular_file.h"
#include "base/sandbox.h"
#include "base/scope.h"
#include "base/worker.h"

/* libdw maps the files, whose sizes are not known beforehand. */
#define DWO_MEMORY ((size_t)4 << 30)

/* Global, for the signal handler. */
static struct worker opener;
static struct file_place place;

/* Files of /proc look empty, and reading some of them has side effects. */
static bool is_object_file(int fd)
{
    struct stat status;
    Elf64_Ehdr header;
    return fstat(fd, &status) == 0 && status.st_size > (off_t)sizeof header &&
           pread(fd, &header, sizeof header, 0) == sizeof header &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_REL;
}

static void serve(void *context, FILE *out)
{
    (void)context;
    /* With the worker's socket, so that our process can tell if this one cannot die. */
    worker_close_descriptors(out, &(int){parse_child_socket()}, 1);
    int socket = fileno(out);
    for (char path[PATH_MAX + 1] = ""; recv(socket, path, PATH_MAX, MSG_WAITALL) == PATH_MAX;) {
        SCOPED(fd_close) int fd = *path == '/' ? regular_file_open(AT_FDCWD, path) : -1;
        if (!(is_object_file(fd) ? fd_passing_send(socket, (int[]){fd, -1})
                                 : write(socket, "", 1) == 1))
            return;
    }
}

static int ask(const char *wanted)
{
    char path[PATH_MAX] = "";
    memcpy(path, wanted, strnlen(wanted, sizeof path - 1));
    int fds[2] = {-ENOENT, -1};
    if (write(opener.fd, path, sizeof path) == sizeof path)
        fd_passing_receive(opener.fd, fds, 0);
    return fds[0];
}

static void on_openat(int number, siginfo_t *cause, void *context)
{
    (void)number, (void)cause;
    int saved = errno;
    struct file_place before = parse_child_place();
    parse_child_visit(&place);
    machine_set_trapped_result(context, ask((const char *)machine_trapped_argument(context, 1)));
    parse_child_visit(&before);
    errno = saved;
}

void dwo_opener_start(void)
{
    struct file_place before = parse_child_place();
    place = file_place_named("a folder of .dwo files");
    if (opener.pid || parse_child_socket() < 0 || !parse_child_visit(&place))
        return;
    parse_child_visit(&before);
    if (!worker_start(&opener, serve, NULL))
        return;
    sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = on_openat, .sa_flags = SA_SIGINFO}, NULL);
    sandbox_trap_openat();
    parse_child_allow_memory(DWO_MEMORY);
}

bool dwo_opener_is_active(void)
{
    return opener.pid && sandbox_has_filter();
}
