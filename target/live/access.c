#include "target/live/access.h"

#include <elf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "arch/machine.h"
#include "base/array.h"
#include "base/scope.h"
#include "target/live/proc.h"

enum { YAMA_DESCENDANTS_ONLY = 1, YAMA_ADMIN_ONLY = 2, YAMA_NO_ATTACH = 3 };

void access_explain(const struct access_facts *facts, struct error *error)
{
    if (facts->yama_level >= YAMA_NO_ATTACH)
        error_format(error, "kernel.yama.ptrace_scope is 3, which forbids even root until the next "
                            "boot; lower it in /etc/sysctl.d and reboot");
    else if (facts->has_capability && facts->is_shut_out)
        error_format(error, "we have CAP_SYS_PTRACE, but its files in /proc are another user's; "
                            "add CAP_DAC_READ_SEARCH");
    else if (facts->has_capability)
        error_format(error, "a security module or a user namespace forbids it; run stacktap on the "
                            "host, or find the denial with 'sudo dmesg | grep -i ptrace'");
    else if (facts->own_uid == 0)
        error_format(error, "we are root but lack CAP_SYS_PTRACE, as in most containers; start the "
                            "container with 'docker run --cap-add SYS_PTRACE', or run stacktap on "
                            "the host");
    else if (!facts->same_credentials)
        error_format(error, "it runs as another user or group (uid %u); run 'sudo %s %d'",
                     facts->target_uid, facts->own_program, facts->pid);
    else if (!facts->is_dumpable)
        error_format(error,
                     "it is not dumpable (it changed user, or asked for that with prctl), so only "
                     "root may read it; run 'sudo %s %d'",
                     facts->own_program, facts->pid);
    else if (facts->has_more_capabilities)
        error_format(error, "it has capabilities that we lack; run 'sudo %s %d'",
                     facts->own_program, facts->pid);
    else if (facts->yama_level >= YAMA_DESCENDANTS_ONLY)
        error_format(error,
                     "kernel.yama.ptrace_scope is %d, which allows only %s; run 'sudo %s %d', or "
                     "'sudo sysctl kernel.yama.ptrace_scope=0'",
                     facts->yama_level,
                     facts->yama_level == YAMA_ADMIN_ONLY ? "root" : "root and its ancestors",
                     facts->own_program, facts->pid);
    else
        error_format(error,
                     "a security module forbids it; run 'sudo %s %d', or find the denial "
                     "with 'sudo dmesg | grep -i ptrace'",
                     facts->own_program, facts->pid);
    error_prefix(error, "no permission to sample process %d", facts->pid);
}

/* Whether the real, effective and saved ids on a "Uid" or "Gid" line are all `id`. */
static bool ids_are(const char *line, unsigned id)
{
    char *rest = (char *)line;
    for (int i = 0; i < 3; i++)
        if (strtoul(rest, &rest, 10) != id)
            return false;
    return true;
}

static bool refuse(int thread, pid_t pid, struct error *error)
{
    SCOPED(pointer_free) char *theirs = proc_read_all(thread, "status", NULL);
    SCOPED(pointer_free) char *ours = proc_read_all(AT_FDCWD, "/proc/self/status", NULL);
    if (!theirs || !ours)
        return error_set(error, "process %d has exited", pid);
    uint64_t own_capabilities = strtoull(proc_field(ours, "CapEff"), NULL, 16);
    char yama[16] = "0";
    proc_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", yama, sizeof yama);
    struct stat file;
    /* The /proc files of a process that is not dumpable belong to root. */
    bool owns_files = fstatat(thread, "status", &file, 0) == 0 && file.st_uid == getuid();
    struct access_facts facts = {
        .pid = pid,
        .own_uid = getuid(),
        .target_uid = (uid_t)strtoul(proc_field(theirs, "Uid"), NULL, 10),
        .same_credentials = ids_are(proc_field(theirs, "Uid"), getuid()) &&
                            ids_are(proc_field(theirs, "Gid"), getgid()),
        .is_dumpable = owns_files,
        .has_capability = own_capabilities >> CAP_SYS_PTRACE & 1,
        .is_shut_out =
            !(own_capabilities & (1 << CAP_DAC_READ_SEARCH | 1 << CAP_DAC_OVERRIDE)) && !owns_files,
        .has_more_capabilities =
            strtoull(proc_field(theirs, "CapPrm"), NULL, 16) & ~own_capabilities,
        .yama_level = (int)strtol(yama, NULL, 10),
        .own_program = program_invocation_name,
    };
    access_explain(&facts, error);
    return false;
}

/* Not by the program's file, which may be on a hung mount. The auxiliary vector holds pairs of a
 * small type and a value, so 32-bit pairs read as huge types. */
static bool check_machine(int thread, pid_t pid, struct error *error)
{
    enum { MOST_TYPES = 256 };
    SCOPED(fd_close) int vector = openat(thread, "auxv", O_RDONLY | O_CLOEXEC);
    Elf64_auxv_t first = {0};
    if (vector < 0 || read(vector, &first, sizeof first) < 0 || first.a_type < MOST_TYPES)
        return true;
    return error_set(error,
                     "process %d is not a 64-bit " MACHINE_NAME " program, the only kind "
                     "that stacktap can sample; try 'perf record -g -p %d'",
                     pid, pid);
}

bool access_lacks_descriptors(struct error *error)
{
    return error_set(error, "too few file descriptors; raise the limit with 'ulimit -n'");
}

bool access_check_kernel(struct error *error)
{
    SCOPED(fd_close) int own = open("/proc/self/syscall", O_RDONLY | O_CLOEXEC);
    if (own >= 0 || errno != ENOENT)
        return true;
    return error_set(error, "this kernel has no /proc/PID/syscall, as under gVisor, so stacktap "
                            "cannot read a blocked thread or tell whether a stop would harm it; "
                            "run the program on Linux itself, as with 'docker run --runtime=runc'");
}

bool access_check(int process, pid_t pid, struct error *error)
{
    /* Listing takes long if the threads are many, and any live one will do. */
    SCOPED(array_free) pid_t *tids = NULL;
    struct proc_stat leader;
    if (proc_read_stat(process, proc_path("task/%d/stat", pid).text, &leader) && !leader.is_exiting)
        arrput(tids, pid);
    else
        tids = proc_list(process, "task");
    array_each(tid, tids) {
        SCOPED(fd_close)
        int thread = openat(process, proc_path("task/%d", *tid).text, O_PATH | O_CLOEXEC);
        struct proc_stat stat;
        if (!proc_read_stat(thread, "stat", &stat) || stat.is_exiting)
            continue;
        if (stat.is_kernel_thread)
            return error_set(error,
                             "process %d is a kernel thread, which has no user stack; 'sudo cat "
                             "/proc/%d/stack' shows its kernel stack",
                             pid, pid);
        char text[256];
        if (proc_read(thread, "syscall", text, sizeof text))
            return check_machine(thread, pid, error);
        if (errno == EPERM || errno == EACCES)
            return refuse(thread, pid, error);
        if (errno == EMFILE)
            break;
        if (errno == ENOENT && !access_check_kernel(error))
            return false;
    }
    if (errno == EMFILE)
        return access_lacks_descriptors(error);
    return error_set(error, "process %d has exited%s", pid,
                     tids ? ": it is a zombie, which its parent has yet to reap" : "");
}

bool access_check_proc(struct error *error)
{
    struct statfs mount;
    if (statfs("/proc", &mount) != 0 || mount.f_type != PROC_SUPER_MAGIC)
        return error_set(error, "/proc is not mounted; run 'mount -t proc proc /proc'");
    SCOPED(pointer_free) char *status = proc_read_all(AT_FDCWD, "/proc/self/status", NULL);
    if (!status && errno == EMFILE)
        return access_lacks_descriptors(error);
    if (!status)
        return error_set(error, "/proc belongs to another PID namespace, which stacktap is not in; "
                                "enter that one too, with 'nsenter --pid --mount -t PID', or run "
                                "'unshare --mount-proc stacktap ...'");
    /* Our id in each namespace from that of /proc inwards. Two of them may be equal by chance. */
    const char *ids = proc_field(status, "NSpid");
    if (ids[strcspn(ids, "\t\n")] == '\t')
        return error_set(error, "/proc belongs to an outer PID namespace, so a PID would mean two "
                                "processes; add --mount-proc to 'unshare', or --mount to "
                                "'nsenter', or run stacktap outside");
    return true;
}

bool access_proc_hides_processes(void)
{
    /* Every PID namespace has a process 1, which is seldom an ordinary user's. */
    struct proc_stat stat;
    return !proc_peek_stat(1, &stat) && (errno == ENOENT || errno == EPERM);
}

void access_mention_hidden(struct error *error)
{
    if (access_proc_hides_processes())
        error_format(error,
                     "%s. /proc is mounted with hidepid, which hides other users' processes; use "
                     "sudo for those",
                     error->message);
}

bool access_check_ptrace(struct error *error)
{
    /* No process has the id 0. */
    if (ptrace(PTRACE_SEIZE, 0, NULL, NULL) == 0 || errno == ESRCH)
        return true;
    return error_set(error, "a seccomp filter forbids ptrace here; start the container with "
                            "'docker run --cap-add SYS_PTRACE', or run stacktap on the host");
}

bool access_check_untraced(pid_t pid, struct error *error)
{
    SCOPED(pointer_free) char *status = proc_peek_status(pid);
    pid_t tracer = status ? (pid_t)strtol(proc_field(status, "TracerPid"), NULL, 10) : 0;
    struct proc_stat stat;
    if (!tracer || !proc_peek_stat(tracer, &stat))
        return true;
    return error_set(error,
                     "process %d is already traced by %s (%d); detach that first, or end it with "
                     "'kill %d'",
                     pid, stat.name, tracer, tracer);
}
