#include "base/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/scope.h"

static const int allowed_calls[] = {
    /* Open descriptors. */
    SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(lseek),
    SCMP_SYS(recvmsg), SCMP_SYS(fstat), SCMP_SYS(close),
    /* Memory. qsort() asks how much there is, and malloc() wants a random key. */
    SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise), SCMP_SYS(sysinfo),
    SCMP_SYS(getrandom),
    /* Waits and clocks. */
    SCMP_SYS(futex), SCMP_SYS(sched_yield), SCMP_SYS(restart_syscall), SCMP_SYS(clock_gettime),
    SCMP_SYS(gettimeofday), SCMP_SYS(setitimer),
    /* Its own signals and its end. */
    SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(sigaltstack), SCMP_SYS(getpid),
    SCMP_SYS(gettid), SCMP_SYS(exit), SCMP_SYS(exit_group)};

static const struct {
    int call;
    struct scmp_arg_cmp condition;
} limited_calls[] = {
    {SCMP_SYS(mmap), {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}},
    {SCMP_SYS(mprotect), {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}},
    /* Not F_SETOWN, with which a descriptor signals any process. */
    {SCMP_SYS(fcntl), {1, SCMP_CMP_EQ, F_GETFD, 0}},
    {SCMP_SYS(fcntl), {1, SCMP_CMP_EQ, F_GETFL, 0}},
    /* glibc's fstat(). A filter cannot see that the path is empty, so this can also tell a path's
     * status; but it gives no descriptor and no contents. */
    {SCMP_SYS(newfstatat), {3, SCMP_CMP_EQ, AT_EMPTY_PATH, 0}},
};

static bool has_filter, traps_openat;

bool sandbox_limit_memory(size_t more, rlim_t ceiling)
{
    SCOPED(fd_close) int sizes = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    char pages[32] = "";
    struct rlimit limit;
    if (read(sizes, pages, sizeof pages - 1) <= 0 || getrlimit(RLIMIT_AS, &limit) != 0)
        return false;
    rlim_t mapped = strtoull(pages, NULL, 10) * (rlim_t)getpagesize();
    limit.rlim_cur = MIN(ceiling, mapped + more);
    return setrlimit(RLIMIT_AS, &limit) == 0;
}

static bool limit_memory_for_good(size_t more)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && sandbox_limit_memory(more, limit.rlim_cur) &&
           getrlimit(RLIMIT_AS, &limit) == 0 &&
           setrlimit(RLIMIT_AS, &(struct rlimit){limit.rlim_cur, limit.rlim_cur}) == 0;
}

static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0}, none[COUNT_OF(held)] = {0};
    if (syscall(SYS_capget, &header, held) == 0 && !held[0].permitted && !held[1].permitted)
        return true;
    /* Else a process of our user that has no capabilities could now read our memory. */
    prctl(PR_SET_DUMPABLE, 0);
    return syscall(SYS_capset, &header, none) == 0;
}

static bool load_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    bool is_whole = filter != NULL;
    for (size_t i = 0; is_whole && i < COUNT_OF(allowed_calls); i++)
        is_whole = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0) == 0;
    for (size_t i = 0; is_whole && i < COUNT_OF(limited_calls); i++)
        is_whole = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, limited_calls[i].call, 1,
                                          &limited_calls[i].condition) == 0;
    if (is_whole && traps_openat)
        is_whole = seccomp_rule_add(filter, SCMP_ACT_TRAP, SCMP_SYS(openat), 0) == 0;
    bool is_loaded = is_whole && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return is_loaded;
}

bool sandbox_enter(size_t memory_limit)
{
    if (!limit_memory_for_good(memory_limit) || !drop_capabilities())
        return false;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    has_filter = load_filter();
    return true;
}

void sandbox_trap_openat(void)
{
    traps_openat = true;
}

bool sandbox_has_filter(void)
{
    return has_filter;
}
