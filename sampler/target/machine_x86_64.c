/* All that sampler/target knows of x86-64: its registers and its system calls. */
#include "sampler/target/machine.h"

#include <asm/perf_regs.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "base/array.h"

enum { CODE_SEGMENT_64_BIT = 0x33 };

#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif

static const unsigned argument_registers[SYSTEM_CALL_ARGUMENTS] = {
    REGISTER_RDI, REGISTER_RSI, REGISTER_RDX, REGISTER_R10, REGISTER_R8, REGISTER_R9,
};

struct registers machine_blocked_registers(const struct system_call *call, uint64_t sp, uint64_t pc)
{
    struct registers registers = {0};
    registers_set(&registers, REGISTER_SP, sp);
    registers_set(&registers, REGISTER_PC, pc);
    for (size_t i = 0; call->number != NO_SYSTEM_CALL && i < SYSTEM_CALL_ARGUMENTS; i++)
        registers_set(&registers, argument_registers[i], call->arguments[i]);
    return registers;
}

bool machine_read_stopped(pid_t tid, struct stopped_registers *stopped)
{
    struct user_regs_struct raw;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &raw) != 0)
        return false;
    stopped->registers = (struct registers){
        .values = {raw.rax, raw.rdx, raw.rcx, raw.rbx, raw.rsi, raw.rdi, raw.rbp, raw.rsp, raw.r8,
                   raw.r9, raw.r10, raw.r11, raw.r12, raw.r13, raw.r14, raw.r15, raw.rip},
        .known = (1U << REGISTER_COUNT) - 1,
    };
    stopped->is_foreign = raw.cs != CODE_SEGMENT_64_BIT;
    stopped->call.number = stopped->is_foreign ? NO_SYSTEM_CALL : (long)raw.orig_rax;
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        stopped->call.arguments[i] = stopped->registers.values[argument_registers[i]];
    stopped->result = (int64_t)raw.rax;
    return true;
}

bool machine_set_result(pid_t tid, int64_t result)
{
    return ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), result) == 0;
}

/* In the order of perf's numbers, which is the order of a sample's values. */
static const struct {
    unsigned perf, dwarf;
} perf_registers[] = {
    {PERF_REG_X86_AX, REGISTER_RAX},  {PERF_REG_X86_BX, REGISTER_RBX},
    {PERF_REG_X86_CX, REGISTER_RCX},  {PERF_REG_X86_DX, REGISTER_RDX},
    {PERF_REG_X86_SI, REGISTER_RSI},  {PERF_REG_X86_DI, REGISTER_RDI},
    {PERF_REG_X86_BP, REGISTER_RBP},  {PERF_REG_X86_SP, REGISTER_RSP},
    {PERF_REG_X86_IP, REGISTER_RIP},  {PERF_REG_X86_R8, REGISTER_R8},
    {PERF_REG_X86_R9, REGISTER_R9},   {PERF_REG_X86_R10, REGISTER_R10},
    {PERF_REG_X86_R11, REGISTER_R11}, {PERF_REG_X86_R12, REGISTER_R12},
    {PERF_REG_X86_R13, REGISTER_R13}, {PERF_REG_X86_R14, REGISTER_R14},
    {PERF_REG_X86_R15, REGISTER_R15},
};

uint64_t machine_perf_mask(void)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < COUNT_OF(perf_registers); i++)
        mask |= UINT64_C(1) << perf_registers[i].perf;
    return mask;
}

struct registers machine_perf_registers(const uint64_t *values)
{
    struct registers registers = {0};
    for (size_t i = 0; i < COUNT_OF(perf_registers); i++)
        registers_set(&registers, perf_registers[i].dwarf, values[i]);
    return registers;
}

#define CALL(call, kind, ...) [SYS_##call] = {.name = #call, .wait = WAIT_##kind, __VA_ARGS__}
#define CLEAN(call, kind) CALL(call, kind, .restart = RESTART_CLEAN)
#define REPAIRED(call, kind, ...) CALL(call, kind, .restart = RESTART_REPAIRED, __VA_ARGS__)
#define TRANSFER(call, direction, ...) \
    REPAIRED(call, FILE, .on_descriptor = true, .transfer = TRANSFER_##direction, __VA_ARGS__)
#define ON_DESCRIPTOR(call) CALL(call, FILE, .on_descriptor = true)
#define ON_PATH(call, argument) CALL(call, FILE, .on_path = true, .path_argument = (argument))

static const struct system_call_traits system_calls[] = {
    CLEAN(clock_nanosleep, SLEEP),
    CLEAN(fcntl, FILE_LOCK),
    CLEAN(flock, FILE_LOCK),
    CLEAN(futex, FUTEX),
    CLEAN(futex_waitv, FUTEX),
    CLEAN(mq_timedreceive, UNKNOWN),
    CLEAN(mq_timedsend, UNKNOWN),
    CLEAN(msgrcv, UNKNOWN),
    CLEAN(msgsnd, UNKNOWN),
    CLEAN(nanosleep, SLEEP),
    CLEAN(pause, SIGNAL),
    CLEAN(poll, POLL),
    CLEAN(ppoll, POLL),
    CLEAN(pselect6, POLL),
    CLEAN(restart_syscall, UNKNOWN),
    CLEAN(rt_sigsuspend, SIGNAL),
    CLEAN(select, POLL),
    CLEAN(wait4, CHILD),
    CLEAN(waitid, CHILD),

    REPAIRED(accept, SOCKET, .on_descriptor = true),
    REPAIRED(accept4, SOCKET, .on_descriptor = true),
    REPAIRED(connect, SOCKET, .on_descriptor = true),
    REPAIRED(epoll_pwait, POLL),
    REPAIRED(epoll_pwait2, POLL),
    REPAIRED(epoll_wait, POLL),
    REPAIRED(io_getevents, FILE),
    REPAIRED(io_uring_enter, POLL),
    REPAIRED(recvmmsg, SOCKET, .on_descriptor = true),
    REPAIRED(rt_sigtimedwait, SIGNAL),
    REPAIRED(semop, SEMAPHORE),
    REPAIRED(semtimedop, SEMAPHORE),
    REPAIRED(sendmmsg, SOCKET, .on_descriptor = true),
    REPAIRED(splice, FILE, .on_descriptor = true),

    TRANSFER(read, IN, .size_argument = 2),
    TRANSFER(pread64, IN, .size_argument = 2),
    TRANSFER(readv, IN, .size = SIZE_IN_VECTOR),
    TRANSFER(preadv2, IN, .size = SIZE_IN_VECTOR),
    TRANSFER(recvfrom, IN, .size_argument = 2, .flags_argument = 3),
    TRANSFER(recvmsg, IN, .size = SIZE_IN_MESSAGE, .flags_argument = 2),
    TRANSFER(write, OUT, .size_argument = 2),
    TRANSFER(writev, OUT, .size = SIZE_IN_VECTOR),
    TRANSFER(pwritev2, OUT, .size = SIZE_IN_VECTOR),
    TRANSFER(sendfile, OUT, .size_argument = 3),
    TRANSFER(sendto, OUT, .size_argument = 2, .flags_argument = 3),
    TRANSFER(sendmsg, OUT, .size = SIZE_IN_MESSAGE, .flags_argument = 2),
    CALL(getrandom, UNKNOWN, .transfer = TRANSFER_RANDOM, .size_argument = 1),

    /* The rest are here only to be named. */
    ON_DESCRIPTOR(close),
    ON_DESCRIPTOR(copy_file_range),
    ON_DESCRIPTOR(fallocate),
    ON_DESCRIPTOR(fchmod),
    ON_DESCRIPTOR(fchown),
    ON_DESCRIPTOR(fdatasync),
    ON_DESCRIPTOR(fgetxattr),
    ON_DESCRIPTOR(fsetxattr),
    ON_DESCRIPTOR(fstat),
    ON_DESCRIPTOR(fstatfs),
    ON_DESCRIPTOR(fsync),
    ON_DESCRIPTOR(ftruncate),
    ON_DESCRIPTOR(getdents),
    ON_DESCRIPTOR(getdents64),
    ON_DESCRIPTOR(ioctl),
    ON_DESCRIPTOR(lseek),
    ON_DESCRIPTOR(preadv),
    ON_DESCRIPTOR(pwrite64),
    ON_DESCRIPTOR(pwritev),
    ON_DESCRIPTOR(readahead),
    ON_DESCRIPTOR(sync_file_range),
    ON_DESCRIPTOR(syncfs),
    ON_DESCRIPTOR(tee),
    ON_DESCRIPTOR(vmsplice),

    ON_PATH(access, 0),
    ON_PATH(chdir, 0),
    ON_PATH(chmod, 0),
    ON_PATH(chown, 0),
    ON_PATH(creat, 0),
    ON_PATH(execve, 0),
    ON_PATH(getxattr, 0),
    ON_PATH(lgetxattr, 0),
    ON_PATH(link, 0),
    ON_PATH(lstat, 0),
    ON_PATH(mkdir, 0),
    ON_PATH(open, 0),
    ON_PATH(readlink, 0),
    ON_PATH(rename, 0),
    ON_PATH(rmdir, 0),
    ON_PATH(stat, 0),
    ON_PATH(statfs, 0),
    ON_PATH(truncate, 0),
    ON_PATH(umount2, 0),
    ON_PATH(unlink, 0),
    ON_PATH(execveat, 1),
    ON_PATH(faccessat, 1),
    ON_PATH(fchmodat, 1),
    ON_PATH(fchownat, 1),
    ON_PATH(linkat, 1),
    ON_PATH(mkdirat, 1),
    ON_PATH(mount, 1),
    ON_PATH(newfstatat, 1),
    ON_PATH(openat, 1),
    ON_PATH(readlinkat, 1),
    ON_PATH(renameat, 1),
    ON_PATH(renameat2, 1),
    ON_PATH(statx, 1),
    ON_PATH(symlink, 1),
    ON_PATH(unlinkat, 1),
    ON_PATH(utimensat, 1),

    CALL(clone, CHILD),
    CALL(clone3, CHILD),
    CALL(vfork, CHILD),
    CALL(io_pgetevents, FILE),
    CALL(io_submit, FILE),
    CALL(msync, FILE),
    CALL(sync, FILE),
    CALL(brk, UNKNOWN),
    CALL(exit, UNKNOWN),
    CALL(exit_group, UNKNOWN),
    CALL(fork, UNKNOWN),
    CALL(madvise, UNKNOWN),
    CALL(mlock, UNKNOWN),
    CALL(mlockall, UNKNOWN),
    CALL(mmap, UNKNOWN),
    CALL(mprotect, UNKNOWN),
    CALL(mremap, UNKNOWN),
    CALL(munmap, UNKNOWN),
    CALL(ptrace, UNKNOWN),
    CALL(syslog, UNKNOWN),
};

const struct system_call_traits *system_call_traits(long number)
{
    static const struct system_call_traits unknown = {0};
    return number >= 0 && (size_t)number < COUNT_OF(system_calls) ? &system_calls[number]
                                                                  : &unknown;
}
