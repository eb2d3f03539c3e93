/* file_user ACTION FILE [MAPPED]: opens and maps FILE, and MAPPED too. After a line of input, a
 * thread called "user" does ACTION to FILE again and again. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "target.h"

static const char *action, *path;
static int file, poller;
static volatile char *page;

static void *use(void *unused)
{
    pthread_setname_np(pthread_self(), "user");
    for (char byte;;) {
        if (strcmp(action, "read") == 0 && pread(file, &byte, 1, 0) == 1)
            posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
        else if (strcmp(action, "fstat") == 0)
            fstat(file, &(struct stat){0});
        else if (strcmp(action, "stat") == 0)
            stat(path, &(struct stat){0});
        else if (strcmp(action, "close") == 0)
            close(dup(file));
        else if (strcmp(action, "fault") == 0)
            byte = *page;
        else if (strcmp(action, "epoll") == 0)
            epoll_ctl(poller, EPOLL_CTL_ADD, file, &(struct epoll_event){EPOLLIN, {0}});
        else
            pause();
    }
    return unused;
}

static void *poll_forever(void *unused)
{
    for (;;)
        epoll_wait(poller, &(struct epoll_event){0}, 1, -1);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    action = argv[1];
    path = argv[2];
    for (int i = argc - 1; i >= 2; i--)
        page = mmap(NULL, 1, PROT_READ, MAP_SHARED, file = open(argv[i], O_RDONLY), 0);
    poller = epoll_create1(0);
    pthread_t thread;
    if (page == MAP_FAILED || pthread_create(&thread, NULL, poll_forever, NULL) != 0)
        return 1;
    say("ready");
    if (getchar() == EOF || pthread_create(&thread, NULL, use, NULL) != 0)
        return 1;
    while (getchar() != EOF)
        continue;
    _exit(0);
}
