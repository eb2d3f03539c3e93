/* The registers of a thread, in each form in which the kernel gives them. */
#pragma once

#include <sys/types.h>

#include "arch/elf_machine.h"
#include "arch/registers.h"
#include "arch/system_call.h"

/* From /proc/PID/task/TID/syscall: all that a blocked thread shows. */
struct registers machine_blocked_registers(const struct system_call *call, uint64_t sp,
                                           uint64_t pc);

struct stopped_registers {
    struct registers registers;
    struct system_call call; /* the one that it is returning from, if any */
    int64_t result;
    uint64_t thread_pointer;
    bool is_foreign; /* it runs 32-bit code, for which none of the above holds */
    /* If not 0, `call` is a guess until machine_confirm_call() is given the word at this address.
     */
    uint64_t call_code;
};

void machine_confirm_call(struct stopped_registers *stopped, uint64_t code);

/* If not 0, /proc shows no call for a thread that a signal has stopped in one, and a pc that is
 * this much lower than while it was blocked. */
extern const unsigned machine_stop_rewind;

/* Whether a call that has failed can be made to start again, with machine_set_result(). */
extern const bool machine_can_restart_calls;

/* These two need a thread in a ptrace stop, and are safe in a signal handler. */
bool machine_read_stopped(pid_t tid, struct stopped_registers *stopped);
bool machine_set_result(pid_t tid, int64_t result);

/* The same from a core's copy, an elf_gregset_t. */
struct stopped_registers machine_saved_registers(const void *saved);

/* For perf events: the registers to ask for, and the same from a sample's values. */
uint64_t machine_perf_mask(void);
struct registers machine_perf_registers(const uint64_t *values);

/* When a signal handler has returned, the interrupted register `number` is at sp plus this. */
int64_t machine_signal_frame_offset(unsigned number);

/* In a handler of SIGSYS, given its third argument: the call that a seccomp filter trapped. */
uint64_t machine_trapped_argument(const void *context, unsigned position);
void machine_set_trapped_result(void *context, int64_t result);
