/* other_stacks HOW: works in `leaf` on stacks that it switches to, with CFI that leads back.
 *
 *   nested     two deep, through frames that are marked as a signal's
 *   fibers     on another stack each time, and from there on the thread's own again, as OCaml's
 *              calls into C are. The CFI follows a register, and no mark says that stacks change.
 *   blocked    as `fibers`, but it sleeps there */
#include "target.h"

enum { STACKS = 40, STACK_SIZE = 256 << 10, ROOM = 16 << 10 };

void call_marked(void (*function)(void), char *top);
void call_plain(void (*function)(void), char *top);

#ifdef __x86_64__
#define SWITCH(name, mark)                                                                     \
    __asm__(".globl " name "\n.type " name ",@function\n" name ": .cfi_startproc\n" mark       \
            "push %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset rbx,-16\n"                         \
            "mov %rsp,%rbx\n.cfi_def_cfa_register rbx\nmov %rsi,%rsp\ncall *%rdi\n"            \
            "mov %rbx,%rsp\n.cfi_def_cfa_register rsp\npop %rbx\n.cfi_def_cfa_offset 8\nret\n" \
            ".cfi_endproc\n.size " name ",.-" name "\n")
#else
#define SWITCH(name, mark)                                                                        \
    __asm__(".globl " name "\n.type " name ",@function\n" name ": .cfi_startproc\n" mark          \
            "stp x19,x30,[sp,#-16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 19,-16\n"                \
            ".cfi_offset 30,-8\nmov x19,sp\n.cfi_def_cfa_register 19\nmov sp,x1\nblr x0\n"        \
            "mov sp,x19\n.cfi_def_cfa_register 31\nldp x19,x30,[sp],#16\n.cfi_def_cfa_offset 0\n" \
            ".cfi_restore 19\n.cfi_restore 30\nret\n.cfi_endproc\n.size " name ",.-" name "\n")
#endif

SWITCH("call_marked", ".cfi_signal_frame\n");
SWITCH("call_plain", "");

static char *tops[STACKS], *home;
static int is_blocked;

FRAME void leaf(void)
{
    if (is_blocked)
        pause();
    burn(20000);
}

FRAME void inner(void)
{
    call_marked(leaf, tops[0]);
}

FRAME void on_fiber(void)
{
    call_plain(leaf, home);
}

FRAME void *worker(void *how)
{
    home = (char *)(((uintptr_t)__builtin_frame_address(0) - ROOM) & -16UL);
    int is_nested = !strcmp(how, "nested");
    for (unsigned turn = 0;; turn++) {
        if (is_nested)
            call_marked(inner, tops[STACKS - 1]);
        else
            call_plain(on_fiber, tops[turn % STACKS]);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static char low[STACK_SIZE] __attribute__((aligned(16)));
    for (int i = 0; i < STACKS; i++)
        tops[i] = STACK_SIZE + (i % 2 ? (char *)malloc(STACK_SIZE) : i ? sbrk(STACK_SIZE) : low);
    is_blocked = !strcmp(argv[argc - 1], "blocked");
    pthread_t thread;
    pthread_create(&thread, NULL, worker, argv[argc - 1]);
    pthread_setname_np(thread, "worker");
    say_ready();
    await_end();
}
