/* forbid CALL... -- COMMAND: runs a command with those calls denied, as a container would. */
#include "call_filter.h"

int main(int argc, char **argv)
{
    int i = 1;
    for (; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "perf_event_open") == 0)
            fail_calls(BPF_JEQ, SYS_perf_event_open, EPERM);
        else if (strcmp(argv[i], "process_vm_readv") == 0)
            fail_calls(BPF_JEQ, SYS_process_vm_readv, EPERM);
        else if (strcmp(argv[i], "ptrace") == 0)
            fail_calls(BPF_JEQ, SYS_ptrace, EPERM);
        else
            abort();
    }
    if (i + 1 < argc)
        execvp(argv[i + 1], argv + i + 1);
    return 127;
}
