#include "target/live/signals.h"

#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "target/live/proc.h"

uint64_t signals_set_of(long number)
{
    return number > 0 && number < NSIG ? UINT64_C(1) << (number - 1) : 0;
}

uint64_t signals_handled(pid_t pid)
{
    /* The last two are glibc's own, for cancellation and setuid(). */
    static const int others[] = {SIGSEGV, SIGBUS, SIGFPE,  SIGILL, SIGTRAP,
                                 SIGABRT, SIGSYS, SIGPIPE, 32,     33};
    SCOPED(pointer_free) char *status = proc_peek_status(pid);
    uint64_t set = strtoull(proc_field(status, "SigCgt"), NULL, 16);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        set &= ~signals_set_of(others[i]);
    return set;
}

uint64_t signals_of_timers(pid_t pid)
{
    SCOPED(pointer_free)
    char *text = proc_read_all(AT_FDCWD, proc_path("/proc/%d/timers", pid).text, NULL);
    uint64_t set = 0;
    for (const char *rest = text; *(rest = proc_field(rest, "signal"));)
        set |= signals_set_of(strtol(rest, NULL, 10));
    return set;
}
