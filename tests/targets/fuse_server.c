/* fuse_server FILES MOUNTPOINT [OWNER]: mounts a read-only copy of a flat directory. It takes
 * commands, and answers each with the number of requests that are waiting:
 *
 *     hang        reads requests but does not answer them, so that their waits ignore SIGKILL
 *     hang reads  the same for reads of files alone
 *     answer MS   answers those that wait, and then each new one after that many milliseconds
 *     count       changes nothing
 *
 * With OWNER, a user and group id, no one else may use the mount.
 *
 * It never waits for the mount itself, so it can always be killed, which fails all requests. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "target.h"

enum { MOST_FILES = 64, MOST_WAITING = 4096, LONGEST_READ = 128 << 10 };

struct request {
    struct fuse_in_header header;
    union {
        struct fuse_init_in init;
        struct fuse_open_in open;
        struct fuse_read_in read;
        char name[NAME_MAX + 1];
    };
};

static struct {
    char name[NAME_MAX + 1];
    int fd;
} nodes[MOST_FILES];
static uint64_t node_count = FUSE_ROOT_ID + 1;
static struct request waiting[MOST_WAITING];
static int device, waiting_count, delay_ms;
static bool is_hung, are_reads_hung;

static void reply(const struct request *request, int error, void *data, size_t size)
{
    struct fuse_out_header header = {sizeof header + size, -error, request->header.unique};
    struct iovec parts[] = {{&header, sizeof header}, {data, size}};
    if (writev(device, parts, 2) < 0 && errno != ENOENT)
        err(1, "cannot reply to request %u", request->header.opcode);
}

/* Replies give these no lifetime, so that every stat() and every lookup comes to us. */
static struct fuse_attr attributes_of(uint64_t node)
{
    struct stat status;
    if (fstat(nodes[node].fd, &status) != 0)
        abort();
    return (struct fuse_attr){.ino = node,
                              .size = status.st_size,
                              .blocks = status.st_blocks,
                              .mtime = status.st_mtime,
                              .mode = status.st_mode,
                              .nlink = 1};
}

static void look_up(const struct request *request)
{
    uint64_t node = FUSE_ROOT_ID + 1;
    while (node < node_count && strcmp(nodes[node].name, request->name) != 0)
        node++;
    if (node == MOST_FILES)
        abort();
    if (node == node_count) {
        nodes[node].fd = openat(nodes[FUSE_ROOT_ID].fd, request->name, O_RDONLY);
        if (nodes[node].fd < 0 || request->header.nodeid != FUSE_ROOT_ID) {
            reply(request, ENOENT, NULL, 0);
            return;
        }
        memcpy(nodes[node_count++].name, request->name, sizeof request->name);
    }
    struct fuse_entry_out entry = {.nodeid = node, .attr = attributes_of(node)};
    reply(request, 0, &entry, sizeof entry);
}

static void answer(const struct request *request)
{
    switch (request->header.opcode) {
    case FUSE_INIT: {
        struct fuse_init_out init = {.major = FUSE_KERNEL_VERSION,
                                     .minor = FUSE_KERNEL_MINOR_VERSION,
                                     .max_readahead = LONGEST_READ,
                                     .flags = FUSE_ASYNC_READ | FUSE_PARALLEL_DIROPS};
        reply(request, 0, &init, sizeof init);
        break;
    }
    case FUSE_LOOKUP:
        look_up(request);
        break;
    case FUSE_GETATTR: {
        struct fuse_attr_out attributes = {.attr = attributes_of(request->header.nodeid)};
        reply(request, 0, &attributes, sizeof attributes);
        break;
    }
    case FUSE_OPEN: {
        /* O_SYNC asks for the file's cached pages to be dropped. */
        struct fuse_open_out opened = {.open_flags =
                                           request->open.flags & O_SYNC ? 0 : FOPEN_KEEP_CACHE};
        if (request->open.flags & O_DIRECT)
            opened.open_flags |= FOPEN_DIRECT_IO;
        reply(request, 0, &opened, sizeof opened);
        break;
    }
    case FUSE_READ: {
        static char data[LONGEST_READ];
        size_t size = request->read.size < sizeof data ? request->read.size : sizeof data;
        ssize_t got =
            pread(nodes[request->header.nodeid].fd, data, size, (off_t)request->read.offset);
        reply(request, got < 0 ? errno : 0, data, got < 0 ? 0 : got);
        break;
    }
    case FUSE_FLUSH: /* after ENOSYS the kernel would send no more of these */
    case FUSE_RELEASE:
        reply(request, 0, NULL, 0);
        break;
    default:
        reply(request, ENOSYS, NULL, 0);
    }
}

static void take_request(void)
{
    static union {
        struct request request;
        char bytes[2 * FUSE_MIN_READ_BUFFER];
    } buffer;
    if (read(device, &buffer, sizeof buffer) < 0) {
        if (errno == ENODEV)
            exit(0);
        return;
    }
    uint32_t opcode = buffer.request.header.opcode;
    if (opcode == FUSE_FORGET || opcode == FUSE_BATCH_FORGET || opcode == FUSE_INTERRUPT)
        return;
    if (!is_hung && !(are_reads_hung && opcode == FUSE_READ)) {
        if (delay_ms)
            usleep(delay_ms * 1000);
        answer(&buffer.request);
    } else if (waiting_count < MOST_WAITING) {
        waiting[waiting_count++] = buffer.request;
    }
}

static void take_command(void)
{
    char line[64];
    if (!fgets(line, sizeof line, stdin))
        exit(0);
    if (strcmp(line, "hang\n") == 0)
        is_hung = true;
    if (strcmp(line, "hang reads\n") == 0)
        are_reads_hung = true;
    if (strncmp(line, "answer ", 7) == 0) {
        delay_ms = (int)strtol(line + 7, NULL, 10);
        for (int i = 0; i < waiting_count; i++)
            answer(&waiting[i]);
        waiting_count = 0;
        is_hung = are_reads_hung = false;
    }
    printf("%d\n", waiting_count);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc < 3 || (nodes[FUSE_ROOT_ID].fd = open(argv[1], O_RDONLY | O_DIRECTORY)) < 0)
        errx(2, "usage: fuse_server FILES MOUNTPOINT [OWNER]");
    device = open("/dev/fuse", O_RDWR | O_NONBLOCK);
    char options[128];
    const char *owner = argc > 3 ? argv[3] : "0";
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=%s,group_id=%s%s", device,
             owner, owner, argc > 3 ? "" : ",allow_other");
    if (device < 0 || mount("fuse_server", argv[2], "fuse", MS_NOSUID | MS_NODEV, options) != 0) {
        printf("cannot mount a FUSE file system: %s\n", strerror(errno));
        return 1;
    }
    say("ready");
    struct pollfd sources[] = {{device, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    for (;;) {
        if (poll(sources, 2, -1) <= 0)
            continue;
        if (sources[0].revents)
            take_request();
        if (sources[1].revents)
            take_command();
    }
}
