/* old_kernel COMMAND...: runs a command with only the system calls of Linux 4.18. */
#include "call_filter.h"

int main(int argc, char **argv)
{
    /* rseq was the last call of 4.18, and later ones have higher numbers. */
    fail_calls(BPF_JGT, SYS_rseq, ENOSYS);
    if (argc > 1)
        execvp(argv[1], argv + 1);
    return 127;
}
