/* forbid CALL... -- COMMAND: runs a command with those calls denied, as a container would. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "target.h"

static void forbid(unsigned number)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        abort();
}

int main(int argc, char **argv)
{
    int i = 1;
    for (; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "perf_event_open") == 0)
            forbid(SYS_perf_event_open);
        else if (strcmp(argv[i], "process_vm_readv") == 0)
            forbid(SYS_process_vm_readv);
        else if (strcmp(argv[i], "ptrace") == 0)
            forbid(SYS_ptrace);
        else
            abort();
    }
    if (i + 1 < argc)
        execvp(argv[i + 1], argv + i + 1);
    return 127;
}
