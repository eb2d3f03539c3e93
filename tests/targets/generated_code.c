/* Runs code in anonymous memory, as a JIT does: an outer function that calls a tiny one with a
 * frame, and a stub with none. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static const char code[] = "\x55\x48\x89\xe5"  /* 0x00 outer: push rbp; mov rbp, rsp */
                           "\xe8\x07\0\0\0"    /* 0x04 call tiny */
                           "\xe8\x0a\0\0\0"    /* 0x09 call stub */
                           "\xeb\xf4"          /* 0x0e jmp 0x04 */
                           "\x55\x48\x89\xe5"  /* 0x10 tiny: push rbp; mov rbp, rsp */
                           "\xf3\x90\x5d\xc3"  /* 0x14 pause; pop rbp; ret */
                           "\xf3\x90\x90\xc3"; /* 0x18 stub: pause; nop; ret */

int main(void)
{
    void *page =
        mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED ||
        mprotect(memcpy(page, code, sizeof code), sizeof code, PROT_READ | PROT_EXEC) != 0)
        return 1;
    printf("ready\n%p\n", page);
    fflush(stdout);
    ((void (*)(void))page)();
    return 1;
}
