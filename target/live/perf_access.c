#include "target/live/perf_access.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>

#include "base/scope.h"
#include "target/live/proc.h"

/* Headers before Linux 5.8 lack the second. */
enum { SYS_ADMIN_BIT = 21, PERFMON_BIT = 38 };

/* Linux's own levels end at 2. Debian and Ubuntu add higher ones, which ignore CAP_PERFMON. */
enum { PARANOIA_PERFMON_ONLY = 2, PARANOIA_ADMIN_ONLY = 3 };

#define REFUSED "perf events are not allowed here"
#define LOWER_PARANOIA "run 'sudo sysctl kernel.perf_event_paranoid=1'"

struct perf_access perf_access_read(void)
{
    char paranoia[16] = "0";
    proc_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", paranoia, sizeof paranoia);
    SCOPED(pointer_free) char *status = proc_read_all(AT_FDCWD, "/proc/self/status", NULL);
    uint64_t capabilities = strtoull(proc_field(status ?: "", "CapEff"), NULL, 16);
    return (struct perf_access){
        .paranoia = (int)strtol(paranoia, NULL, 10),
        .is_root = geteuid() == 0,
        .has_perfmon = capabilities >> PERFMON_BIT & 1,
        .has_sys_admin = capabilities >> SYS_ADMIN_BIT & 1,
        .has_seccomp_filter =
            strtol(proc_field(status ?: "", "Seccomp"), NULL, 10) == SECCOMP_MODE_FILTER,
    };
}

void perf_access_explain(const struct perf_access *facts, int code, struct error *error)
{
    bool needs_admin = facts->paranoia >= PARANOIA_ADMIN_ONLY;
    bool is_exempt = facts->has_sys_admin || (facts->has_perfmon && !needs_admin);
    const char *capability = needs_admin ? "SYS_ADMIN" : "PERFMON";
    if (code == EACCES && facts->paranoia >= PARANOIA_PERFMON_ONLY && !is_exempt)
        error_format(error,
                     REFUSED " (kernel.perf_event_paranoid is %d); %sgive stacktap CAP_%s (in a "
                             "container, '--cap-add %s'), or " LOWER_PARANOIA,
                     facts->paranoia, facts->is_root ? "" : "run as root, or ", capability,
                     capability);
    else if (code == EPERM && facts->has_seccomp_filter)
        error_format(error,
                     REFUSED " (a seccomp filter forbids them); give the container '--cap-add %s', "
                             "or run stacktap on the host",
                     capability);
    else if (code == EACCES || code == EPERM)
        error_format(error, REFUSED " (a security module or a user namespace forbids them); run "
                                    "stacktap as root on the host, or " LOWER_PARANOIA);
    else
        error_format(error, "perf events do not work here (%s)", strerror(code));
}
