/* Runs code that it wrote itself, in the kind of memory that its argument names: anonymous, memfd
 * or deleted. After "ready" it prints a perf map line for that code. */
#include <fcntl.h>
#include <sys/mman.h>

#include "target.h"

enum { SIZE = 4096 };

static unsigned char *code;

FRAME void *call_generated(void *unused)
{
    ((void (*)(void))(uintptr_t)code)();
    return unused;
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "anonymous";
    int fd = -1;
    if (strcmp(kind, "memfd") == 0)
        fd = memfd_create("code", 0);
    if (strcmp(kind, "deleted") == 0)
        fd = open(".", O_TMPFILE | O_RDWR, 0600);
    if (fd >= 0 && ftruncate(fd, SIZE) != 0)
        return 1;
    code = mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
                fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

    /* push %rbp; mov %rsp,%rbp; a run of nops; a jump back to the first of them */
    memset(code, 0x90, SIZE);
    memcpy(code, (unsigned char[]){0x55, 0x48, 0x89, 0xe5}, 4);
    int32_t back = 4 - SIZE;
    code[SIZE - 5] = 0xe9;
    memcpy(code + SIZE - 4, &back, 4);
    if (mprotect(code, SIZE, PROT_READ | PROT_EXEC) != 0)
        return 1;
    start_thread("jit", call_generated);
    say_ready();
    printf("%lx %x generated code\n", (unsigned long)code, SIZE);
    fflush(stdout);
    await_end();
}
