/* moved_code HOW: copies its own code, as is done for huge pages, and works in the copy.
 *
 *   anonymous, memfd   one page of it, to memory of that kind
 *   whole              its whole first segment, which with -z noseparate-code holds the header too
 */
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define HOT __attribute__((noinline, section("hot")))

enum { PAGE = 4096 };

extern char __start_hot[], __ehdr_start[], etext[]; // NOLINT(*reserved*,cert*)
volatile long sum;

HOT __attribute__((aligned(PAGE))) static void leaf(void)
{
    for (int i = 0; i < 100000; i++)
        sum += i;
}

HOT static void middle(void)
{
    leaf();
    sum++;
}

int main(int argc, char **argv)
{
    const char *how = argv[argc - 1];
    char *start = strcmp(how, "whole") ? __start_hot : __ehdr_start;
    size_t size = strcmp(how, "whole") ? PAGE : (size_t)(etext - start + PAGE - 1) / PAGE * PAGE;
    int fd = strcmp(how, "memfd") ? -1 : memfd_create("huge", 0);
    if (fd >= 0 && ftruncate(fd, (off_t)size) != 0)
        return 1;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    memcpy(copy, start, size);
    if (mprotect(copy, size, PROT_READ | PROT_EXEC) != 0 ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
        return 1;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready");
    fflush(stdout);
    for (;;)
        middle();
}
