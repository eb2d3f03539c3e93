/* Writes a core of a few kilobytes, where a real one has hundreds: one thread has crashed in
 * generated code, and another waits for a mutex. */
#include <elf.h>
#include <linux/futex.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/syscall.h>

enum { PROGRAM = 0x400000, CODE = 0x500000, STACK = 0x600000, PID = 100, PAGE = 4096 };

#define NOTE_OF(type)                \
    struct __attribute__((packed)) { \
        Elf64_Nhdr header;           \
        char owner[8];               \
        type body;                   \
    }
#define HEAD(note, type) {sizeof "CORE", sizeof(note).body, type}, "CORE"

struct mappings {
    uint64_t count, page_size, start, end, page;
    char path[16];
};

struct vector {
    uint64_t words[4];
};

static struct core {
    Elf64_Ehdr header;
    Elf64_Phdr segments[4];
    struct notes {
        NOTE_OF(struct elf_prstatus) crashed;
        NOTE_OF(struct elf_prpsinfo) process;
        NOTE_OF(siginfo_t) signal;
        NOTE_OF(struct vector) vector;
        NOTE_OF(struct mappings) mappings;
        NOTE_OF(struct elf_prstatus) waiter;
    } notes;
    struct program {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
    } program;
    unsigned char code[16];
    uint64_t stack[16];
} core;

static Elf64_Ehdr header_of(uint16_t type, uint16_t segments)
{
    return (Elf64_Ehdr){{ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                        type,
                        EM_X86_64,
                        EV_CURRENT,
                        .e_phoff = sizeof(Elf64_Ehdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = segments};
}

static struct elf_prstatus thread_of(pid_t tid, struct user_regs_struct registers)
{
    struct elf_prstatus status = {.pr_cursig = SIGSEGV, .pr_pid = tid};
    registers.cs = 0x33;
    registers.rsp = registers.rbp = STACK;
    memcpy(status.pr_reg, &registers, sizeof registers);
    return status;
}

#define SEGMENT(type, flags, part, address)                                             \
    {                                                                                   \
        type, flags, offsetof(struct core, part), address, 0, sizeof core.part, PAGE, 4 \
    }

int main(void)
{
    struct user_regs_struct crashed = {.rip = CODE + 4, .orig_rax = -1ULL};
    struct user_regs_struct waiter = {.rip = PROGRAM + 8,
                                      .orig_rax = SYS_futex,
                                      .rax = -512ULL,
                                      .rdi = STACK + 64,
                                      .rsi = FUTEX_WAIT_PRIVATE,
                                      .rdx = 2};
    core = (struct core){
        header_of(ET_CORE, 4),
        {SEGMENT(PT_NOTE, 0, notes, 0), SEGMENT(PT_LOAD, PF_X, program, PROGRAM),
         SEGMENT(PT_LOAD, PF_X, code, CODE), SEGMENT(PT_LOAD, PF_W, stack, STACK)},
        {{HEAD(core.notes.crashed, NT_PRSTATUS), thread_of(PID, crashed)},
         {HEAD(core.notes.process, NT_PRPSINFO), {.pr_pid = PID, .pr_fname = "seed"}},
         {HEAD(core.notes.signal, NT_SIGINFO), {.si_signo = SIGSEGV, .si_code = SEGV_MAPERR}},
         {HEAD(core.notes.vector, NT_AUXV), {{AT_ENTRY, PROGRAM}}},
         {HEAD(core.notes.mappings, NT_FILE), {1, PAGE, PROGRAM, PROGRAM + PAGE, 0, "/absent"}},
         {HEAD(core.notes.waiter, NT_PRSTATUS), thread_of(PID + 1, waiter)}},
        {header_of(ET_EXEC, 1), {PT_LOAD, PF_X, 0, PROGRAM, 0, sizeof core.program, PAGE, PAGE}},
        {0x55, 0x48, 0x89, 0xe5, 0x90, 0x5d, 0xc3},
        {STACK + 16, CODE + 5, 0, PROGRAM + 9, [8] = 2, [9] = PID | 1ULL << 32},
    };
    return fwrite(&core, sizeof core, 1, stdout) != 1;
}
