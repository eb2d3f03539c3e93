/* What a core's notes say: the threads, the signal and the mapped files. See the kernel's
 * fs/binfmt_elf.c, whose layouts gcore follows. */
#pragma once

#include <signal.h>

#include "arch/machine.h"
#include "target/core/core_file.h"

struct core_thread {
    pid_t tid; /* as the process saw it, or with gcore as the debugger did */
    struct stopped_registers stopped;
};

struct core_mapping {
    uint64_t start, end, file_offset;
    const char *path;
};

struct core_notes {
    pid_t pid;
    char name[17], command[81];    /* both may have been shortened */
    struct core_thread *threads;   /* array, by tid; never empty */
    struct core_mapping *mappings; /* array, by address, with no overlaps */
    char *paths;                   /* what those point into */
    uint64_t entry, vdso;          /* addresses, or 0 */
    uint64_t page_size;            /* of the machine that it ran on; a power of two */
    bool is_forked;                /* and has not called execve() since */
    bool is_partial;               /* threads may be missing */

    int signal; /* or 0 */
    pid_t signalled;
    siginfo_t details; /* they count if `si_signo` is the signal */
};

/* Fills a zeroed `notes`, which must be cleared even if it fails. */
bool core_notes_read(struct core_notes *notes, struct core_file *file, struct error *error);
void core_notes_clear(struct core_notes *notes);
