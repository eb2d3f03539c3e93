#include "arch/machine.h"

#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <ucontext.h>

#define SYSTEM_CALL_INSTRUCTION 0xd4000001

enum { INSTRUCTION_SIZE = 4, ERESTARTSYS = 512 };

const unsigned machine_stop_rewind = INSTRUCTION_SIZE;
const bool machine_can_restart_calls = false;

struct registers machine_blocked_registers(const struct system_call *call, uint64_t sp, uint64_t pc)
{
    struct registers registers = {0};
    registers_set(&registers, REGISTER_SP, sp);
    registers_set(&registers, REGISTER_PC, pc);
    for (unsigned i = 0; call->number != NO_SYSTEM_CALL && i < SYSTEM_CALL_ARGUMENTS; i++)
        registers_set(&registers, i, call->arguments[i]);
    return registers;
}

/* ptrace, cores, perf events and signal frames all keep the registers in DWARF's order. */
struct registers machine_perf_registers(const uint64_t *values)
{
    struct registers registers = {.known = ALL_REGISTERS};
    memcpy(registers.values, values, sizeof registers.values);
    return registers;
}

uint64_t machine_perf_mask(void)
{
    return ALL_REGISTERS;
}

struct stopped_registers machine_saved_registers(const void *saved)
{
    uint64_t values[REGISTER_COUNT];
    memcpy(values, saved, sizeof values);
    struct stopped_registers stopped = {machine_perf_registers(values),
                                        {.number = (long)values[REGISTER_CALL_NUMBER]},
                                        .result = (int64_t)values[REGISTER_RESULT],
                                        .call_code = values[REGISTER_PC] - INSTRUCTION_SIZE};
    memcpy(stopped.call.arguments, values, sizeof stopped.call.arguments);
    return stopped;
}

/* Before a stop, the kernel forgets that the thread is in a call. One that will restart has been
 * put back at its instruction, with its first argument. Any other has its result there. */
void machine_confirm_call(struct stopped_registers *stopped, uint64_t code)
{
    stopped->call_code = 0;
    if (code >> 32 == SYSTEM_CALL_INSTRUCTION) {
        stopped->result = -ERESTARTSYS;
        stopped->registers.values[REGISTER_PC] += INSTRUCTION_SIZE; /* as while it was blocked */
    } else if ((uint32_t)code == SYSTEM_CALL_INSTRUCTION) {
        stopped->call.arguments[0] = LOST_ARGUMENT;
    } else {
        stopped->call.number = NO_SYSTEM_CALL;
    }
}

bool machine_read_stopped(pid_t tid, struct stopped_registers *stopped)
{
    struct user_regs_struct raw = {0};
    struct iovec set = {&raw, sizeof raw};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &set) != 0)
        return false;
    *stopped = machine_saved_registers(&raw);
    if (set.iov_len != sizeof raw)
        *stopped = (struct stopped_registers){.call.number = NO_SYSTEM_CALL, .is_foreign = true};
    return true;
}

bool machine_set_result(pid_t tid, int64_t result)
{
    (void)tid, (void)result;
    return false;
}

/* sp points at a siginfo, which the kernel's ucontext follows. */
int64_t machine_signal_frame_offset(unsigned number)
{
    return (int64_t)(sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) +
                     number * sizeof(uint64_t));
}

uint64_t machine_trapped_argument(const void *context, unsigned position)
{
    return ((const ucontext_t *)context)->uc_mcontext.regs[position];
}

void machine_set_trapped_result(void *context, int64_t result)
{
    ((ucontext_t *)context)->uc_mcontext.regs[REGISTER_RESULT] = (uint64_t)result;
}
