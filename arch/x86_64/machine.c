#include "arch/machine.h"

#include <asm/perf_regs.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <ucontext.h>

#include "base/array.h"

enum { CODE_SEGMENT_64_BIT = 0x33 };

const unsigned machine_stop_rewind = 0;
const bool machine_can_restart_calls = true;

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

struct stopped_registers machine_saved_registers(const void *saved)
{
    struct user_regs_struct raw;
    memcpy(&raw, saved, sizeof raw);
    struct stopped_registers stopped = {.thread_pointer = raw.fs_base};
    stopped.registers = (struct registers){
        .values = {raw.rax, raw.rdx, raw.rcx, raw.rbx, raw.rsi, raw.rdi, raw.rbp, raw.rsp, raw.r8,
                   raw.r9, raw.r10, raw.r11, raw.r12, raw.r13, raw.r14, raw.r15, raw.rip},
        .known = ALL_REGISTERS,
    };
    stopped.is_foreign = raw.cs != CODE_SEGMENT_64_BIT;
    stopped.call.number = stopped.is_foreign ? NO_SYSTEM_CALL : (long)raw.orig_rax;
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        stopped.call.arguments[i] = stopped.registers.values[argument_registers[i]];
    stopped.result = (int64_t)raw.rax;
    return stopped;
}

bool machine_read_stopped(pid_t tid, struct stopped_registers *stopped)
{
    struct user_regs_struct raw;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &raw) != 0)
        return false;
    *stopped = machine_saved_registers(&raw);
    return true;
}

void machine_confirm_call(struct stopped_registers *stopped, uint64_t code)
{
    (void)stopped, (void)code;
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

/* sp points at the kernel's ucontext. */
int64_t machine_signal_frame_offset(unsigned number)
{
    static const uint8_t slots[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    return (int64_t)(offsetof(ucontext_t, uc_mcontext.gregs) + slots[number] * sizeof(greg_t));
}

uint64_t machine_trapped_argument(const void *context, unsigned position)
{
    int64_t offset = machine_signal_frame_offset(argument_registers[position]);
    return *(const uint64_t *)((const char *)context + offset);
}

void machine_set_trapped_result(void *context, int64_t result)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = result;
}
